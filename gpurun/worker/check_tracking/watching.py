"""Watches chosen code objects as they run, without changing them: by sys.monitoring, or else by a trace function."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

from ..patches import monitoring
from ..process import threads
from ..source import functions
from .routes import Route

# Takes the flags of a step, and says whether to go on watching.
Listener = Callable[[Sequence[int]], bool]


class Watch:
    """That of one case."""

    def __init__(self, routes: Sequence[Route], listener: Listener) -> None:
        self.routes, self._listener = {id(route.code): route for route in routes}, listener
        self.last: dict[int, int | None] = {}  # the offset of each frame's last step
        self.is_on = True
        self.was_displaced = False  # by a trace function of the test's
        self.misses_threads = False

    def watching(self) -> contextlib.AbstractContextManager[None]:
        raise NotImplementedError

    def tell(self, flags: Sequence[int]) -> None:
        if self.is_on and not self._listener(flags):
            self.is_on = False

    def step(self, route: Route, frame: int, offset: int | None) -> None:
        if offset is None or route.is_written(offset):
            left, self.last[frame] = self.last.get(frame), offset
            self.tell(route.flags(left, offset))


class _ByMonitoring(Watch):
    """Only the chosen code objects give events, on any thread, and all other code runs at full speed."""

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        api, tool = monitoring.API, monitoring.tool("checks")
        events = api.events
        callbacks = {events.PY_START: self._on_start, events.PY_RETURN: self._on_return}
        for event, callback in {**callbacks, events.LINE: self._on_step, events.INSTRUCTION: self._on_step}.items():
            api.register_callback(tool, event, callback)
        for route in self.routes.values():
            steps = events.INSTRUCTION if route.needs_columns else events.LINE
            api.set_local_events(tool, route.code, events.PY_START | events.PY_RETURN | steps)
        try:
            yield
        finally:
            self.is_on = False
            for route in self.routes.values():
                api.set_local_events(tool, route.code, 0)

    def _on_start(self, code: CodeType, offset: int) -> None:
        self.last[id(sys._getframe(1))] = None
        self.tell([self.routes[id(code)].began])

    def _on_step(self, code: CodeType, where: int) -> object:
        if not self.is_on:
            return monitoring.API.DISABLE
        route, frame = self.routes[id(code)], sys._getframe(1)
        if (self.last.get(id(frame)) or 0) < route.handlers <= frame.f_lasti:
            self.last[id(frame)] = None
        self.step(route, id(frame), frame.f_lasti)
        return None

    def _on_return(self, code: CodeType, offset: int, value: object) -> None:
        self.step(self.routes[id(code)], id(sys._getframe(1)), None)


class _ByTracing(Watch):
    """A thread has one trace function. If another tool has it, as coverage does, that gets every event from ours."""

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self.misses_threads = threads.working() is not None
        for_threads = vars(threading)["_trace_hook"]
        tracer = _Tracer(self, sys.gettrace())
        threading.settrace(in_a_thread := lambda *event: _Tracer(self, for_threads).on_call(*event))
        tracer.install(tracer.on_call)
        try:
            yield
        finally:
            self.was_displaced = self.is_on and sys.gettrace() is not tracer.installed
            self.is_on = False
            tracer.leave()
            if vars(threading)["_trace_hook"] is in_a_thread:
                threading.settrace(for_threads)


class _Tracer:
    """That of one thread."""

    def __init__(self, watch: _ByTracing, other: Any) -> None:
        self.watch, self._other = watch, other
        self.installed: Any = None
        self.may_leave_early = True

    def install(self, function: Any) -> None:
        self.installed = function
        sys.settrace(function)

    def leave(self) -> None:
        if sys.gettrace() is self.installed:
            self.install(self._other)

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        watch, others = self.watch, None
        if self._other or not self.installed:
            before = sys.gettrace()
            others = self._other and self._other(frame, event, argument)
            self._other = self._other if sys.gettrace() is before else sys.gettrace()  # coverage installs itself anew
            self.install(self.on_call)
        route = watch.routes.get(id(frame.f_code))
        if route and not route.code.co_flags & functions.DEFERRED:  # which is also called when it is thrown away
            watch.tell([route.began])
        if not watch.is_on and self.may_leave_early:
            self.leave()
        elif route:
            # Before Python 3.11, each event copies the frame's variables, and the last copy would keep them alive.
            self.may_leave_early = sys.version_info >= (3, 11)
            if len(watch.routes) == 1 and not self._other:
                self.install(getattr)  # takes the same three arguments and gives None, in no time
            frame.f_trace_opcodes = route.needs_columns
            return _FrameTracer(self, route, others).on_event
        return others


class _FrameTracer:
    def __init__(self, tracer: _Tracer, route: Route, other: Any) -> None:
        self._tracer, self._route, self._other = tracer, route, other

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        tracer, route = self._tracer, self._route
        watch = tracer.watch
        if self._other and event != "opcode":
            self._other = self._other(frame, event, argument) or self._other
        if event == "exception":
            if not issubclass(argument[0], (StopIteration, StopAsyncIteration)):  # as a loop or an `await` ends
                watch.last[id(frame)] = None
        elif event != "return":
            watch.step(route, id(frame), frame.f_lasti)
        elif frame.f_lasti in route.returns:
            watch.step(route, id(frame), None)
        if event == "return" and sys.gettrace() is tracer.installed:
            tracer.install(tracer.on_call)
        elif not watch.is_on and tracer.may_leave_early:
            frame.f_trace_opcodes = False
            tracer.leave()
        return self.on_event


def of(routes: Sequence[Route], listener: Listener) -> Watch:
    return (_ByMonitoring if monitoring.API else _ByTracing)(routes, listener)
