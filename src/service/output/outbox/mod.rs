//! Messages on their way to the broker, kept until it confirms them, across connections.

mod blame;

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;

use self::blame::BARRED;
pub use self::blame::Blame;
use super::vetting::{Ruling, Vetting};
use crate::mqtt::{Connection, Publication, Reason};
use crate::service::status::telemetry::{Dropped, Telemetry};
use crate::service::storage::Writer;

/// Past this many bytes the outbox is full: some 50,000 anomalies.
const FULL_BYTES: usize = 32 << 20;
/// A message that was in flight at this many hang-ups is tried alone. One may be a broker's restart.
const SUSPECT_AFTER: u8 = 2;
/// While two hang-ups lie within this time, every message asks to be confirmed: the cause may be
/// one at QoS 0, which is otherwise never in flight.
const WARY_FOR: Duration = Duration::from_secs(60);

struct Entry {
    /// `None` once confirmed or given up.
    message: Option<Publication>,
    bytes: usize,
    /// The hang-ups at which it was in flight, and those at which it was alone.
    hang_ups: u8,
    failed_trials: u8,
    /// Whether it has failed under its own topic, and is being tried under the flat form of that.
    tries_flat: bool,
}

/// Outputs, numbered from 0 in the order in which they were made.
pub struct Outbox {
    /// The outputs from number `settled` on.
    entries: VecDeque<Entry>,
    settled: u64,
    bytes: usize,
    /// Outputs that wait for a batch of the store: the batch's number, their own, and any payload
    /// to send in place of theirs if the batch is not saved.
    gated: VecDeque<(u64, u64, Option<Bytes>)>,
    ready: VecDeque<u64>,
    in_flight: VecDeque<(u16, u64)>,
    /// Why the one message in flight is alone, if that is on purpose.
    trial: Option<Ruling>,
    vetting: Vetting,
    /// When the broker hung up before last, and last.
    hang_ups: [Option<Instant>; 2],
    telemetry: Telemetry,
}

impl Outbox {
    pub fn new(prefix: &str, telemetry: Telemetry) -> Self {
        Self {
            entries: VecDeque::new(),
            settled: 0,
            bytes: 0,
            gated: VecDeque::new(),
            ready: VecDeque::new(),
            in_flight: VecDeque::new(),
            trial: None,
            vetting: Vetting::new(prefix),
            hang_ups: [None; 2],
            telemetry,
        }
    }

    /// How many outputs have been made.
    pub fn made(&self) -> u64 {
        self.settled + self.entries.len() as u64
    }

    /// How many of the first outputs are all confirmed or given up.
    pub fn settled(&self) -> u64 {
        self.settled
    }

    pub fn pending(&self) -> usize {
        self.entries.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes > FULL_BYTES
    }

    /// Adds a message, to be sent once the store has written the batch `after`, if one is given.
    pub fn push(&mut self, message: Publication, after: Option<u64>) {
        match after {
            Some(batch) => self.gated.push_back((batch, self.made(), None)),
            None => self.ready.push_back(self.made()),
        }
        let bytes = size_of::<Entry>() + message.topic.len() + message.payload.len();
        self.bytes += bytes;
        self.entries.push_back(Entry {
            message: Some(message),
            bytes,
            hang_ups: 0,
            failed_trials: 0,
            tries_flat: false,
        });
    }

    /// Adds a message that holds only if the batch `after` is saved, and the payload for `otherwise`.
    pub fn push_if_saved(&mut self, message: Publication, after: u64, otherwise: Bytes) {
        self.push(message, Some(after));
        self.gated.back_mut().expect("it was just added").2 = Some(otherwise);
    }

    /// Lines up the messages whose batches are written.
    fn open_gates(&mut self, writer: &Writer) {
        while let Some((batch, number, otherwise)) =
            self.gated.pop_front_if(|(batch, ..)| *batch <= writer.written())
        {
            if let (Some(message), Some(payload)) = (&mut self.entry(number).message, otherwise)
                && batch > writer.saved()
            {
                message.payload = payload;
            }
            self.ready.push_back(number);
        }
    }

    /// Lines up the retained messages whose bars have ended, ahead of any newer ones on their
    /// topics.
    fn release_withheld(&mut self, now: Instant) {
        while let Some(message) = self.vetting.poll_withheld(now) {
            self.push(message, None);
            self.ready.rotate_right(1);
        }
    }

    /// Sends as much as the broker takes, of what no longer waits for the `writer`.
    pub fn send(&mut self, connection: &mut Connection, writer: &Writer) {
        let now = Instant::now();
        self.open_gates(writer);
        self.release_withheld(now);
        // Waiting for the subscription tells a hang-up on that from one on an output.
        if self.ready.is_empty() || connection.is_subscribing() {
            return;
        }
        let is_wary = self.hang_ups[0].is_some_and(|earlier| now - earlier < WARY_FOR);
        while self.trial.is_none()
            && self.in_flight.len() < connection.window()
            && connection.has_room()
            && let Some(number) = self.ready.pop_front()
        {
            let entry = &mut self.entries[(number - self.settled) as usize];
            let message = entry.message.as_mut().expect("an unsent message is kept");
            let ruling = match self.vetting.rule(message, now) {
                Ruling::Send if entry.hang_ups >= SUSPECT_AFTER => Ruling::Try,
                ruling => ruling,
            };
            let is_trial = matches!(ruling, Ruling::Try | Ruling::Retry);
            if ruling == Ruling::Drop {
                self.finish(number, Some((Dropped::Refused, &BARRED)));
                continue;
            } else if is_trial && !self.in_flight.is_empty() {
                self.ready.push_front(number);
                break;
            }
            message.confirm |= is_trial || is_wary;
            let flat = entry.tries_flat.then(|| self.vetting.flat_to_try(&message.topic)).flatten();
            let flat = flat.map(|flat| Publication { topic: flat.into(), ..message.clone() });
            entry.tries_flat = flat.is_some();
            match connection.publish(flat.as_ref().unwrap_or(message)) {
                Ok(Some(id)) => {
                    self.in_flight.push_back((id, number));
                    self.trial = is_trial.then_some(ruling);
                }
                Ok(None) => self.finish(number, None),
                Err(reason) => self.refuse(number, &reason),
            }
        }
    }

    /// Takes the broker's answer to the publication `id`.
    pub fn handle_confirmed(&mut self, id: u16, refusal: Option<Reason>) {
        let position = self.in_flight.iter().position(|&(sent, _)| sent == id);
        let Some((_, number)) = position.and_then(|position| self.in_flight.remove(position))
        else {
            return;
        };
        let was_trial = self.trial.take().is_some();
        match refusal {
            Some(reason) if was_trial && reason.is_bad_topic() && self.try_flat(number) => {}
            Some(reason) => self.refuse(number, &reason),
            None => {
                if was_trial {
                    let message = self.message(number).clone();
                    if self.entry(number).tries_flat {
                        self.vetting.handle_flat_taken(&message.topic);
                    } else {
                        self.vetting.handle_taken(&message, Instant::now());
                    }
                }
                self.finish(number, None);
            }
        }
    }

    fn refuse(&mut self, number: u64, reason: &Reason) {
        if self.entry(number).tries_flat {
            self.bar(number);
        }
        let dropped = if reason.is_too_large() { Dropped::TooLarge } else { Dropped::Refused };
        self.finish(number, Some((dropped, reason)));
    }

    fn message(&mut self, number: u64) -> &Publication {
        self.entry(number).message.as_ref().expect("a message is kept until it is finished")
    }

    fn entry(&mut self, number: u64) -> &mut Entry {
        &mut self.entries[(number - self.settled) as usize]
    }

    fn finish(&mut self, number: u64, dropped: Option<(Dropped, &dyn Display)>) {
        let message = self.entry(number).message.take().expect("an output finishes once");
        match dropped {
            None => self.telemetry.published.inc(),
            Some((reason, detail)) => {
                let topic = String::from_utf8_lossy(&message.topic);
                self.telemetry.output_dropped(reason, &topic, detail);
            }
        }
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.message.is_none()) {
            self.bytes -= entry.bytes;
            self.settled += 1;
        }
    }
}
