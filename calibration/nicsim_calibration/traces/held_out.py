"""The configurations of a proof. The kit's built-in plan has none of them."""

from functools import partial

from nicsim_calibration.traces.trial import Trial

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
