"""What the boards package refuses."""


class BoardError(Exception):
    """An unknown board, a faulty board.yaml or a clock out of reach. Ready to show to the user."""
