"""The search of architectures, which the user's own two functions build and train.

search → lessons → trainer, on Ray (functions, steering, saving, sizing) → attempts → judge
"""
