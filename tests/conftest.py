"""What the tests need of their process, however it was started."""

import os
import signal

# Tests run side by side, where torch's threads would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
