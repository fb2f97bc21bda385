"""The oracle's child process: answers pickled questions until its input closes."""

import importlib
import os
import pickle
import signal
import sys


def serve(backend: str) -> None:
    """`backend` names a module whose `Session(model).run(inputs)` gives an Evaluation's fields."""
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Native code prints to standard output, which would garble the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    open_session = importlib.import_module(backend).Session
    model, session = b"", None
    while True:
        try:
            new_model, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        if new_model is not None:
            model, session = new_model, None
        try:
            session = session or open_session(model)
            answer = session.run(*arguments)
        except Exception as error:
            answer = " ".join(str(error).split()) or type(error).__name__
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
