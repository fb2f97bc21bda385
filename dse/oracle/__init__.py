"""What a model must compute, tensor by tensor.

The oracle is LiteRT's reference kernels on a copy of the user's file, rewritten only where they
differ from TFLite Micro. It never passes through codegen's importer, whose bugs it is there to
catch, and it runs in a child process, because LiteRT can abort.
"""

from dse.oracle.process import Evaluation, Inputs, Kept, Oracle, OracleError, run

__all__ = ["Evaluation", "Inputs", "Kept", "Oracle", "OracleError", "run"]
