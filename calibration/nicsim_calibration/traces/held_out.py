"""The configurations of a proof. The kit's built-in plan has none of them."""

from functools import partial

from nicsim_calibration.traces.trial import NETWORKS, Trial

_deferred = partial(Trial, "deferral", napi_defer_hard_irqs=100)
_capacity = partial(Trial, "capacity", kind="hold", count=700, pattern="constant", rate=100_000)

HELD_OUT = (
    Trial("rate", pattern="constant", rate=2000, duration_ms=50),
    Trial("rate", pattern="poisson", rate=20_000),
    Trial("rate", pattern="poisson", rate=80_000),
    Trial("rate", pattern="constant", rate=25_000, wait="spin"),
    Trial("rate", kind="echo", pattern="constant", rate=3000, duration_ms=50),
    Trial("rate", kind="echo", pattern="constant", rate=20_000, payload=300),
    Trial("size", kind="echo", payload=1200, wait="epoll"),
    Trial("size", pattern="constant", rate=30_000, payload=1000),
    Trial("size", payload=512),
    Trial("size", payload=800, wait="spin"),
    Trial("size", kind="echo", payload=512),
    Trial("size", kind="echo", payload=700, same_core=1),
    Trial("size", kind="echo", payload=512, wait="spin"),
    Trial("wait", pattern="poisson", rate=30_000, wait="epoll"),
    Trial("wait", pattern="poisson", rate=20_000, busy_poll_us=500),
    Trial("wait", kind="echo", payload=1000, busy_poll_us=100),
    Trial("wait", kind="echo", wait="epoll", same_core=1),
    Trial("wait", wait="epoll", payload=256),
    Trial("work", pattern="poisson", rate=25_000, wait="spin", work_ns=20_000, duration_ms=50),
    Trial("work", pattern="poisson", rate=50_000, work_ns=5000),
    Trial("work", kind="echo", work_ns=10_000),
    Trial("work", kind="echo", work_ns=5000, same_core=1),
    Trial("work", kind="echo", work_ns=3000, wait="spin"),
    _deferred(gro_flush_timeout=50_000, pattern="poisson", rate=20_000, wait="spin"),
    _deferred(gro_flush_timeout=500_000, pattern="poisson", rate=80_000, duration_ms=50),
    _deferred(gro_flush_timeout=150_000, kind="echo"),
    _deferred(
        gro_flush_timeout=4_000_000, pattern="constant", rate=100_000, warmup_ms=15, duration_ms=60
    ),
    Trial("overload", pattern="constant", rate=80_000, work_ns=30_000, warmup_ms=15),
    Trial("overload", pattern="poisson", rate=100_000, work_ns=15_000, so_rcvbuf=65_536),
    Trial("overload", payload=1200, work_ns=12_000, batch=8),
    _capacity(payload=40),
    _capacity(payload=197, so_rcvbuf=4096),
    _capacity(payload=198),
    _capacity(payload=645, so_rcvbuf=150_000),
    _capacity(payload=646, so_rcvbuf=30_000),
    _capacity(payload=1200, so_rcvbuf=200_000),
)

THROUGH_NETWORKS = tuple(
    trial
    for hop in (partial(Trial, "hop", network=network) for network in NETWORKS)
    for trial in (
        hop(kind="echo", payload=1000, wait="epoll"),
        hop(kind="echo", payload=400, work_ns=5000, same_core=1),
        hop(payload=900, warmup_ms=20, duration_ms=80),
        hop(payload=300, batch=16, send_batch=16, warmup_ms=20, duration_ms=80),
    )
)
"""For a profile whose trace measured that network."""

_spinning = partial(Trial, "batches", wait="spin")

BATCHED = (
    *(
        trial
        for send_batch, payload in ((2, 1000), (8, 300), (16, 1200), (48, 600))
        for sized in [partial(_spinning, send_batch=send_batch, payload=payload)]
        for trial in (
            sized(udp_segment=1, batch=64),
            sized(udp_segment=1, udp_gro=1),
            sized(io_uring=1),
        )
    ),
    _spinning(io_uring=1, send_batch=16, batch=8, payload=500, work_ns=7000, warmup_ms=15),
)
"""For a profile whose trace measured that way to batch."""

_quota = partial(Trial, "quota", warmup_ms=200, duration_ms=1000)
_beside = partial(
    Trial, "neighbour", neighbour=1, pattern="poisson", rate=1500, work_ns=100_000, duration_ms=1000
)

SCHEDULED = (
    # Far over its quota, always ready to run, and just under its quota on average.
    _quota(quota_us=40_000, pattern="poisson", rate=4000, work_ns=300_000),
    _quota(quota_us=25_000, period_us=50_000, kind="echo", work_ns=500_000),
    _quota(quota_us=10_000, period_us=20_000, pattern="poisson", rate=1000, work_ns=400_000),
    _beside(),
    _beside(floating=1),
    Trial("machine", kind="machine", duration_ms=200),
)
"""For a profile whose trace had the `machine` probe."""
