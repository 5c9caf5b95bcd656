//! The service's loop. One thread owns the connection and the pipeline, so a reading goes from the
//! socket to its outputs without a lock or a wake-up. Training, saving and HTTP run beside it.

mod intake;
mod rush;

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use self::intake::Intake;
use self::rush::Rush;
use super::broker::{Handover, Handovers, Link};
use super::notice::Notice;
use super::scoring::pipeline::Pipeline;
use super::status::telemetry::Telemetry;
use super::storage::Archivist;
use super::{Error, Handle, now};
use crate::config::Settings;
use crate::engine::Time;
use crate::mqtt;
use crate::state::Store;

const TICK: Duration = Duration::from_secs(1);
/// Questions from handles that may queue; more wait their turn.
const QUEUED_CALLS: usize = 16;
/// With more lag than this, or a gap this long, an asset may seem silent only because of us.
const BEHIND: Duration = Duration::from_secs(10);
/// Ticks without a confirmation, after which a broker that still answers pings is given up on.
const STUCK_TICKS: u32 = 120;

/// What a [`Handle`](super::Handle) asks for. It may return something to do once all that it has
/// changed is written, which is told whether that worked.
pub type Call = Box<dyn FnOnce(&mut Pipeline) -> Option<Answer> + Send>;
pub type Answer = Box<dyn FnOnce(bool) + Send>;

struct Driver {
    link: Link,
    pipeline: Pipeline,
    /// The messages of the embedded broker, if it runs, and those that are taken from it for this turn.
    handovers: Option<Handovers>,
    handed: Vec<Handover>,
    notices: mpsc::UnboundedReceiver<Notice>,
    calls: mpsc::Receiver<Call>,
    answers: VecDeque<(u64, Answer)>,
    intake: Intake,
    rush: Rush,
    /// When the latest delivery arrived.
    arrived: Time,
    next_tick: Instant,
    /// Deliveries since the last tick.
    deliveries: u64,
    /// When silence was last looked for on this connection.
    watched: Option<Time>,
    /// The outputs that were settled at the last tick, and for how many ticks no more have been.
    stuck: (u64, u32),
}

/// Resumes from `store` and serves, on a thread of its own, until `stop` is sent or dropped. Returns
/// once it has resumed, with a receiver of how it ends.
pub async fn start(
    settings: Arc<Settings>,
    store: Store,
    handovers: Option<Handovers>,
    telemetry: Telemetry,
    stop: oneshot::Receiver<()>,
) -> Result<(Handle, oneshot::Receiver<Result<(), Error>>), Error> {
    let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
    // Restoring happens on that thread too, so that later models reuse the restored ones' memory.
    let drive = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::System)?;
        let (driver, handle) = Driver::restore(settings, store, handovers, telemetry)?;
        let _ = start.send(handle);
        let result = runtime.block_on(driver.run(stop));
        // A name lookup that hangs must not hold up the stop.
        runtime.shutdown_background();
        result
    };
    let thread = std::thread::Builder::new().name("scoring".into());
    thread.spawn(move || end.send(drive())).map_err(Error::System)?;
    match started.await {
        Ok(handle) => Ok((handle, ended)),
        Err(_) => {
            Err(ended.await.ok().and_then(Result::err).unwrap_or(Error::Panicked("restoring")))
        }
    }
}

impl Driver {
    fn restore(
        settings: Arc<Settings>,
        store: Store,
        handovers: Option<Handovers>,
        telemetry: Telemetry,
    ) -> Result<(Self, Handle), Error> {
        let (inbox, notices) = mpsc::unbounded_channel();
        let pipeline = Pipeline::restore(&settings, store, &inbox, &telemetry)?;
        let (outputs, past) = (&pipeline.scorer.outputs, pipeline.past.clone());
        let link =
            Link::new(settings.clone(), handovers.is_some(), outputs, past, telemetry.clone());
        let instance = outputs.instance().clone();
        let (caller, calls) = mpsc::channel(QUEUED_CALLS);
        let handle =
            Handle { calls: caller, readiness: link.watch(), telemetry, settings, instance };
        let driver = Self {
            link,
            pipeline,
            handovers,
            handed: Vec::new(),
            notices,
            calls,
            answers: VecDeque::new(),
            intake: Intake::Open,
            rush: Rush::new(),
            arrived: Time::default(),
            next_tick: Instant::now() + TICK,
            deliveries: 0,
            watched: None,
            stuck: (0, 0),
        };
        Ok((driver, handle))
    }

    async fn run(mut self, mut stop: oneshot::Receiver<()>) -> Result<(), Error> {
        let mut timer = pin!(tokio::time::sleep(TICK));
        self.pipeline.save_past(self.link.past());
        loop {
            let wake = self.turn()?;
            let stopping = matches!(self.intake, Intake::Closed(_));
            if let Intake::Closed(deadline) = self.intake
                && (self.is_drained() || Instant::now() >= deadline)
            {
                return self.finish().await;
            }
            if timer.is_elapsed() || wake < timer.deadline().into_std() {
                timer.as_mut().reset(wake.into());
            }
            let read = stopping || !self.pipeline.is_held_up();
            let has_room = !stopping && read && !self.pipeline.scorer.outputs.outbox.is_full();
            let handovers = self.handovers.as_mut().filter(|_| has_room);
            let more_to_save = self.pipeline.scorer.keeper.can_save();
            tokio::select! {
                biased;
                _ = &mut stop, if !stopping => self.handle_stop(),
                result = self.link.wait(read) => match result {
                    Ok(true) => self.handle_connect(),
                    Ok(false) => {}
                    Err(error) => self.reconnect(error),
                },
                Some(notice) = self.notices.recv() => self.handle_notice(notice)?,
                Some(call) = self.calls.recv() => self.handle_call(call),
                Some(handover) = async { handovers?.recv().await } => self.handed.push(handover),
                () = &mut timer => {}
                () = tokio::task::yield_now(), if more_to_save => {}
            }
        }
    }

    /// Does all that can be done without waiting, and returns when to be called again at the latest.
    fn turn(&mut self) -> Result<Instant, Error> {
        let (began, time) = (Instant::now(), now());
        for _ in 0..self.notices.len() {
            let Ok(notice) = self.notices.try_recv() else { break };
            self.handle_notice(notice)?;
        }
        let deliveries = self.deliveries;
        // Readings with no time of their own must keep their order, unless the clock was set back.
        if time > self.arrived || self.arrived.seconds_since(time) > 1.0 {
            self.arrived = time;
        }
        if let Err(error) = self.receive() {
            self.reconnect(error);
        }
        self.take_handovers();
        let settling = self.intake == Intake::Open && !self.pipeline.is_held_up();
        if settling {
            self.pipeline.settle(time);
        }
        let batch = self.deliveries - deliveries;
        if batch > 0 {
            self.pipeline.scorer.telemetry.latency.observe(began.elapsed().as_secs_f64());
        }
        if let Ok(call) = self.calls.try_recv() {
            self.handle_call(call);
        }
        if began >= self.next_tick {
            self.next_tick = began + TICK;
            self.tick(began, time);
        }
        if let Some(connection) = self.link.connection() {
            self.pipeline.send(connection);
        }
        if self.intake == Intake::Overrun && self.is_drained() {
            self.reconnect(mqtt::Error::Overrun);
        }
        self.pipeline.save(began);
        self.answer();
        // At QoS 1 the broker waits for us, so a pause would gather nothing.
        if let Some(pause) = self.rush.pause_after(batch, began).filter(|_| !self.pipeline.assured)
        {
            std::thread::sleep(pause);
        }
        let settle = self.pipeline.ingest.next_tick().filter(|_| settling).map(|due| {
            began + Duration::from_secs_f64(due.seconds_since(time).clamp(0.0, TICK.as_secs_f64()))
        });
        Ok(settle.map_or(self.next_tick, |settle| settle.min(self.next_tick)))
    }

    fn tick(&mut self, now: Instant, time: Time) {
        let held_up = self.pipeline.is_held_up() || self.intake != Intake::Open;
        let Pipeline { scorer, lag, acks, .. } = &mut self.pipeline;
        let deliveries = std::mem::take(&mut self.deliveries) + acks.pending() as u64;
        let connected = self.link.connection().is_some();
        if connected
            && let Some(probe) = lag.handle_tick(if held_up { u64::MAX } else { deliveries }, now)
        {
            scorer.outputs.probe(probe);
        }
        scorer.telemetry.lag.set(if connected { lag.get(now).as_secs_f64() } else { 0.0 });
        if self.link.is_listening() && !held_up && lag.get(now) < BEHIND {
            // A clock that was set forward shows as a gap too.
            let gap = self.watched.replace(time).map(|last| time.seconds_since(last).abs());
            if gap.is_none_or(|gap| gap > BEHIND.as_secs_f64()) {
                scorer.engine.handle_reconnect(time);
            }
            scorer.engine.handle_tick(time);
            scorer.follow_up(None);
            scorer.board.handle_tick(&scorer.engine, time, &mut scorer.keeper, &mut scorer.outputs);
        } else {
            scorer.engine.handle_deaf_tick(time);
            scorer.follow_up(None);
        }
        let (outage, lost) =
            (scorer.board.notice.outage(), self.link.watch().borrow().clone().err());
        scorer.notifier.handle_tick(
            &scorer.engine,
            outage,
            lost.as_deref(),
            &mut scorer.keeper,
            time,
        );
        let outbox = &scorer.outputs.outbox;
        let stuck = connected && outbox.pending() > 0 && outbox.settled() == self.stuck.0;
        self.stuck = (outbox.settled(), if stuck { self.stuck.1 + 1 } else { 0 });
        self.pipeline.handle_tick(time);
        if self.stuck.1 >= STUCK_TICKS {
            self.reconnect(mqtt::Error::Unconfirmed);
        } else if let Err(error) = self.link.handle_tick(now) {
            self.reconnect(error);
        }
    }

    fn handle_connect(&mut self) {
        let scorer = &mut self.pipeline.scorer;
        scorer.outputs.status(self.intake == Intake::Open);
        scorer.board.handle_connect(&scorer.keeper, &mut scorer.outputs);
    }

    fn reconnect(&mut self, cause: mqtt::Error) {
        let blame = self.pipeline.scorer.outputs.outbox.handle_disconnect(&cause);
        self.link.reconnect(&cause, blame, self.intake == Intake::Overrun);
        self.pipeline.acks.handle_disconnect();
        self.pipeline.ingest.handle_reconnect();
        (self.watched, self.stuck.1) = (None, 0);
        if self.intake == Intake::Overrun {
            self.intake = Intake::Open;
        }
    }

    fn handle_notice(&mut self, notice: Notice) -> Result<(), Error> {
        match notice {
            Notice::Trained(trained) => self.pipeline.handle_trained(&trained),
            Notice::Stored(progress) => {
                let scorer = &mut self.pipeline.scorer;
                scorer.keeper.handle_progress(progress, &scorer.engine);
            }
            Notice::Archived => {
                self.pipeline.scorer.archivist.iter_mut().for_each(Archivist::handle_archived);
            }
            Notice::Worked(call) => self.handle_call(call),
            Notice::Panicked(task) => return Err(Error::Panicked(task)),
        }
        Ok(())
    }

    fn handle_call(&mut self, call: Call) {
        if let Some(answer) = call(&mut self.pipeline) {
            self.answers.push_back((self.pipeline.scorer.keeper.writer.latest(), answer));
        }
    }

    fn answer(&mut self) {
        let writer = &self.pipeline.scorer.keeper.writer;
        while let Some((batch, answer)) =
            self.answers.pop_front_if(|(batch, _)| *batch <= writer.written())
        {
            answer(batch <= writer.saved());
        }
    }

    async fn finish(mut self) -> Result<(), Error> {
        self.calls.close();
        let politely = self.pipeline.scorer.outputs.outbox.pending() == 0;
        self.link.close(politely).await;
        self.pipeline.save_ingest();
        let scorer = &mut self.pipeline.scorer;
        let archiving = scorer.archivist.take().map(Archivist::close);
        scorer.notifier.finish(&mut scorer.keeper).await;
        scorer.ledger.save_worst(&mut scorer.keeper);
        scorer.keeper.save_all_soon(&scorer.engine);
        while !self.pipeline.scorer.keeper.is_done() {
            self.pipeline.save(Instant::now());
            let keeper = &self.pipeline.scorer.keeper;
            if !keeper.can_save()
                && !keeper.is_done()
                && let Some(notice) = self.notices.recv().await
            {
                self.handle_notice(notice)?;
            }
        }
        self.answer();
        // The store's lock guards the archive too, so the store is closed last.
        if archiving.is_some_and(|thread| !matches!(thread.join(), Ok(Some(())))) {
            tracing::error!("archiving failed unexpectedly");
        }
        if self.pipeline.scorer.keeper.writer.close() { Ok(()) } else { Err(Error::Unsaved) }
    }
}
