import signal

import pytest

from adanet_tfx.training.preemption import deferred_signals


@pytest.mark.parametrize(("signals", "expected"), [(1, ["stop", "saved"]), (2, ["stop"])])
def test_one_ctrl_c_waits_for_the_checkpoint_and_a_second_does_not(signals, expected):
    events = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), deferred_signals(lambda: events.append("stop")):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        events.append("saved")
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert events == expected
