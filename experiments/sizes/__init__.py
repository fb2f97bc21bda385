"""Links seeded builds, and renews the table of what GCC makes of the generated C."""
