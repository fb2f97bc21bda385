"""`dse fit`: the STM32 parts that run a model."""
