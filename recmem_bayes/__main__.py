"""The `recmem` program."""

import gc
import os
import signal
import sys

INTERRUPTED = 130


def main() -> None:
    """Run the program. Being told to terminate is treated like Ctrl-C, so that no scratch file is left."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(100_000)  # by default, importing the libraries spends much of its time collecting
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        from recmem_bayes.cli.main import run

        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("recmem: interrupted.", file=sys.stderr)
        status = INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # or Python would sweep all the libraries' objects once more as it exits
    sys.exit(status)


if __name__ == "__main__":
    main()
