"""Keeps as many workers busy as the machine and the matrix allow, until every case has ended.

It does no I/O and reads no clock: it takes an event and the time, and returns what is to be done.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from gpurun.attempts.attempt import Attempt
from gpurun.attempts.tasks import Task
from gpurun.base.words import counted
from gpurun.hardware.machine import Machine
from gpurun.matrix.suite import Suite
from gpurun.plan import waives
from gpurun.plan.variants import Variant
from gpurun.schedule import follow_ups, ranks
from gpurun.schedule.assignment import Assignment, RunningTask, Stage
from gpurun.schedule.memory import MemoryBudget
from gpurun.schedule.messages import (
    Action,
    CancelStart,
    Conclude,
    Defer,
    DismissWorker,
    Event,
    Interrupt,
    KeepWorker,
    KillWorker,
    PlanAdded,
    ReleaseIdle,
    ReleaseSpares,
    Send,
    StartWorker,
    StopForking,
    TasksAdded,
    Tick,
    WorkerDied,
    WorkerGone,
    WorkerReady,
    WorkerSaid,
)
from gpurun.schedule.placement import DevicePool, Need, Taken
from gpurun.schedule.queues import WorkQueue, make_queues
from gpurun.schedule.retry_limit import RetryLimit
from gpurun.worker.interventions.experiment import ChangeNothing
from gpurun.worker.messages.protocol import Began, Finished, RunCases, Started, Stop, Want
from gpurun.worker.messages.results import FAILURES, PASSES, Found, Result

MOST_FAILED_STARTS = 3


class Scheduler:
    def __init__(
        self,
        tasks: Sequence[Task],
        machine: Machine,
        jobs: Callable[[Suite], int],
        durations: Mapping[str, float] | None = None,
        failures_allowed: float = math.inf,
        first_worker: int = 1,
        taken: Taken | None = None,
        earlier: Mapping[str, list[Attempt]] | None = None,
        peaks: Mapping[str, float] | None = None,
        until: float = math.inf,
    ) -> None:
        """`earlier` has the attempts that the last run made of cases which it had yet to retry."""
        self._budget = MemoryBudget(machine, taken or {}, tasks, peaks or {})
        self._queues = make_queues(tasks, jobs, self._budget.weigh(tasks, durations or {}, jobs))
        self._jobs, self._devices = jobs, DevicePool(machine, taken)
        self._workers: dict[int, Assignment] = {}
        self._numbers = itertools.count(first_worker)
        self._due = Counter(task.case.id for task in tasks)  # the tasks that each case still waits for
        self._attempts = dict(earlier or {})  # of those cases
        self._failures_allowed, self._until = failures_allowed, until
        self._lacking: list[Task] = []
        self._retry_limit, self._retry_queues = RetryLimit(), set[WorkQueue]()
        self.stopped_retrying = False
        self._needed: frozenset[tuple[Variant, int | None]] | None = None
        self._changed = False  # there may be work for a new worker, or a place for one
        self._actions: list[Action] = []
        self._now = 0.0
        self.is_done = False
        self.most_workers = 0
        self.problems: list[str] = []

    @property
    def halted(self) -> bool:
        """By --maxfail, or because its time is up. Workers finish the case that they are on."""
        return self._failures_allowed <= 0 or self._now > self._until

    def handle(self, event: Event, now: float) -> list[Action]:
        """The first event is a Tick. Once it `is_done`, every case has been concluded."""
        if self.is_done:
            return []
        self._now, self._actions = now, []
        match event:
            case WorkerSaid():
                self._on_message(self._workers[event.worker], event.rank, event.message)
            case WorkerReady():
                self._on_ready(self._workers[event.worker], event)
            case WorkerDied():
                self._on_death(self._workers[event.worker], event)
            case WorkerGone():
                self._on_gone(self._workers.pop(event.worker), event)
            case TasksAdded():
                self._workers[event.worker].added += event.tasks
                self._due.update(task.case.id for task in event.tasks)
            case Tick():
                self._on_tick()
            case Interrupt():
                self._close(interrupted=True)
        if not self.is_done and not (isinstance(event, WorkerSaid) and isinstance(event.message, Started | Began)):
            self._answer_those_held_back()
        if self._changed and not self.is_done:
            self._start_workers()
            if not self._workers:
                self._close(interrupted=False)
        return self._actions

    # Workers

    def _start_workers(self) -> None:
        self._changed = False
        self._queues = [queue for queue in self._queues if queue.workers or not queue.is_drained]
        no_room: set[Need] = set()
        while not self.halted and any(self._start(q, no_room) for q in sorted(self._queues, key=lambda q: q.workers)):
            self.most_workers = max(self.most_workers, len(self._workers))
        for assignment in self._workers.values():
            if assignment.stage is Stage.STARTING and (self.halted or assignment.queue.is_drained):
                assignment.stage = Stage.UNWANTED
                self._actions.append(CancelStart(assignment.worker))
        needed = frozenset((queue.variant, queue.need.gpus) for queue in self._queues)
        if needed and needed != self._needed:  # the last kind is kept, for any further round of tasks
            self._needed = needed
            self._actions.append(ReleaseIdle(needed))

    def _start(self, queue: WorkQueue, no_room: set[Need]) -> bool:
        if queue.need in no_room or len(queue.failed_starts) >= MOST_FAILED_STARTS:
            return False
        if not (lease := self._devices.offer(queue.need)):
            no_room.add(queue.need)
            return False
        if not (first := queue.join(worker := next(self._numbers))):
            return False
        self._devices.take(lease)
        self._workers[worker] = Assignment(worker, queue, lease, self._budget.join(lease.devices))
        devices = None if queue.need.gpus is None else lease.devices
        file = first.case.path if first.change and not (first.change.shares_process and first.case.item) else None
        self._actions.append(StartWorker(worker, queue.variant, devices, queue.isolated, first.change, file))
        return True

    def _on_ready(self, assignment: Assignment, ready: WorkerReady) -> None:
        assignment.stage, assignment.heard = Stage.WORKING, self._now
        assignment.ranks, assignment.forked = ready.ranks, ready.forked
        self._answer(assignment)
        self._changed = True

    def _on_tick(self) -> None:
        for assignment in self._workers.values():
            if assignment.stage is Stage.WORKING and self._now > assignment.deadline:
                timeout = assignment.running.task.timeout if assignment.running else 0.0
                self._kill(assignment, KillWorker(assignment.worker, None, timeout, assignment.is_between_cases))
        self._changed = True  # work that was not worth dividing may have turned out to be

    def _on_death(self, assignment: Assignment, death: WorkerDied) -> None:
        # A rank that has finished its case may leave while the others are about to.
        done = assignment.running and death.rank in assignment.running.finished
        if assignment.stage is Stage.WORKING and not done:
            self._kill(assignment, KillWorker(assignment.worker, death, between_cases=assignment.is_between_cases))

    def _kill(self, assignment: Assignment, kill: KillWorker) -> None:
        assignment.stage, assignment.killed = Stage.ENDING, kill
        self._put_back(assignment, assignment.take_back())
        self._actions.append(kill)

    def _dismiss_if_idle(self, assignment: Assignment) -> None:
        if assignment.stage is Stage.WORKING and assignment.stopped and not assignment.running:
            assignment.stage = Stage.ENDING
            self._actions.append(DismissWorker(assignment.worker))

    def _on_gone(self, assignment: Assignment, gone: WorkerGone) -> None:
        """A worker's death costs the case that it was on, and no other."""
        if (running := assignment.running) and (kill := assignment.killed):
            running.results = ranks.after_a_kill(running, gone.remains, kill.death, self._now)
            self._finish(assignment)
        elif gone.remains and assignment.stage is Stage.STARTING:
            for task in assignment.queue.take(assignment.worker, 1):
                self._record(task, assignment.conclude(task, gone.remains[0]))
                self._settle(task)
        elif gone.fault and not assignment.attempts:
            assignment.queue.failed_starts.append(gone.fault)
        self._put_back(assignment, assignment.take_back())
        assignment.queue.leave(assignment.worker)
        self._devices.give_back(assignment.lease)
        self._budget.leave(assignment.claim)
        self._changed = True

    # What a worker says

    def _on_message(self, assignment: Assignment, rank: int, message: object) -> None:
        if assignment.stage is not Stage.WORKING:
            return
        assignment.heard, running = self._now, assignment.running
        match message:
            case Started() if not running and assignment.sent:
                assignment.running = RunningTask(assignment.sent.popleft(), self._now)
            case Began() if running:
                running.began = True
            case Finished(result=Result() as result) if running:
                running.finished.add(rank)
                running.earlier = running.earlier or message.earlier or []
                assignment.note_result(rank, result, self._now)
                if len(running.finished) == assignment.size:
                    self._finish(assignment)
            case Finished() if running:
                self._on_lacking(assignment, running.task)
            case Found() if running:
                assignment.stopped = False
                self._actions.append(PlanAdded(assignment.worker, running.task.case, message))
            case Want():
                if running and rank not in running.finished:
                    assignment.note_result(rank, message.so_far or Result("passed", began=True), self._now)
                assignment.asking.add(rank)
                if len(assignment.asking) == assignment.size:
                    self._put_back(assignment, assignment.take_back(len(message.returned)))
                    self._answer(assignment)
        self._dismiss_if_idle(assignment)

    def _answer(self, assignment: Assignment) -> None:
        if assignment.running:  # every rank has come this far
            assignment.running.stranded_after = math.inf
        order: RunCases | Stop | None = Stop()
        if assignment.spent or (self.halted and not assignment.owes_a_control):
            self._put_back(assignment, assignment.take_back())
        else:
            order = assignment.next_order(self._budget)
        if isinstance(order, Stop) and assignment.queue.reuses_workers and not assignment.spent:
            assignment.stage = Stage.ENDING
            self._actions.append(KeepWorker(assignment.worker))
        elif order:
            assignment.asking.clear()
            assignment.heard, assignment.stopped = self._now, isinstance(order, Stop)
            self._actions.append(Send(assignment.worker, order))
            self._dismiss_if_idle(assignment)

    def _answer_those_held_back(self) -> None:
        for assignment in self._workers.values():
            if assignment.claim.waits and assignment.is_held_back:
                self._answer(assignment)

    def _put_back(self, assignment: Assignment, tasks: Sequence[Task]) -> None:
        assignment.queue.put_back(assignment.worker, tasks)
        self._changed |= bool(tasks)

    # Attempts

    def _on_lacking(self, assignment: Assignment, task: Task) -> None:
        self._lacking.append(task)
        result = Result("not_run", message="The worker that was to run it did not collect it.")
        self._record(task, assignment.conclude(task, result))
        self._settle(task)
        if assignment.size > 1:  # the other ranks may have begun it
            self._kill(assignment, KillWorker(assignment.worker))

    def _finish(self, assignment: Assignment) -> None:
        assert assignment.running
        task, results = assignment.running.task, assignment.running.results
        before = self._attempts.get(task.case.id, [])[-1:]
        for result in assignment.running.earlier:
            self._record(task, task.attempt(result))
            task = replace(task, reason="plugin")
        result = waives.under_xfail(task.case, ranks.combine(results) if assignment.ranks else results[0])
        assignment.spent |= result.poisoned or (len(results) > 1 and ranks.disagree(results))
        assignment.spent |= isinstance(task.change, ChangeNothing) and result.outcome not in PASSES
        assignment.queue.note(assignment.worker, result)
        self._budget.note(assignment.claim, task, result)
        attempts = self._record(task, assignment.conclude(task, result))
        follow_up = follow_ups.after(replace(task, retries=0) if self.stopped_retrying else task, attempts)
        self._retry_limit.note([*before, attempts[-1]], is_last=not follow_up)
        if follow_up:
            self._follow_up(assignment, follow_up)
        else:
            self._failures_allowed -= result.outcome in FAILURES
            self._changed |= self.halted
            self._settle(task)
            if self._retry_limit.is_reached and not self.stopped_retrying:
                self._stop_retrying()

    def _stop_retrying(self) -> None:
        self.stopped_retrying = self._changed = True
        for task in (task for queue in self._queues if queue in self._retry_queues for task in queue.withdraw()):
            self._settle(task)

    def _follow_up(self, assignment: Assignment, follow_up: follow_ups.FollowUp) -> None:
        task = follow_up.task
        if follow_up.where == "same worker":
            assignment.reserved.append(task)
            return
        attempts = list(self._attempts[task.case.id])
        self._actions.append(Defer(task.case, attempts, is_void=task.reason != "retry"))
        if follow_up.where == "new worker":
            # The worker goes on, as pytest would, unless --maxfail is waiting to hear how the case ends.
            assignment.spent |= self._failures_allowed < math.inf
            queues = make_queues([task], self._jobs, {})
            self._retry_queues.update(queues if task.reason == "retry" else ())
            self._queues[:0], self._changed = queues, True
            return
        assignment.spent = self._changed = True
        if follow_up.where == "fewer":  # the budget now claims more for it
            self._put_back(assignment, [task])
            return
        alone = follow_up.where == "alone"
        self._actions.append(ReleaseSpares() if alone else StopForking(task.case.variant))
        self._queues += make_queues([task], (lambda _: 1) if alone else self._jobs, {})

    def _record(self, task: Task, attempt: Attempt) -> list[Attempt]:
        attempts = self._attempts.setdefault(task.case.id, [])
        attempts.append(attempt)
        return attempts

    def _settle(self, task: Task) -> None:
        """Nothing follows from this task. If it was its case's last, the case has ended."""
        case = task.case
        if self._due[case.id] > 1:
            self._due[case.id] -= 1
        else:
            del self._due[case.id]
            self._actions.append(Conclude(case, self._attempts.pop(case.id)))

    def _close(self, *, interrupted: bool) -> None:
        self.is_done = True
        left = [task for queue in self._queues for task in queue.pending()]
        for assignment in self._workers.values():
            left += [*([assignment.running.task] if assignment.running else []), *assignment.take_back()]
        for task in left:
            if task.reason != "retry":  # without it, the failure stands
                self._record(task, task.attempt(None))
            self._settle(task)
        if not (interrupted or self.halted):
            self.problems += (one.why_no_worker(had_room=self._devices.has_room(one.need)) for one in self._queues)
        if lacking := [task for task in self._lacking if not task.change]:
            self.problems.append(
                f"A worker did not collect {counted(len(lacking), 'planned case')}, such as {lacking[0].case.nodeid}."
                " Case ids must not depend on the process, the time or the devices that are visible."
            )
