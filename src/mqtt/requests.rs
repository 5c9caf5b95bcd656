//! Changes to the subscription, in packets that any broker takes, sent one after another.

use std::collections::VecDeque;

use bytes::BytesMut;

use super::wire::Version;
use super::{Error, Filter, Grant};

/// The most filters in one packet: AWS IoT Core takes 8, and Event Grid 10.
const FILTERS_AT_ONCE: usize = 8;
/// Their packet id. Publications take those below.
pub(super) const REQUEST_ID: u16 = u16::MAX;

/// The packets that the broker has yet to answer. The first of them has been sent.
#[derive(Default)]
pub(super) struct Requests {
    unanswered: VecDeque<BytesMut>,
    grants: Vec<Grant>,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// Asks to drop the `obsolete` filters, and then for those that are `wanted`.
    pub fn ask(
        &mut self,
        version: Version,
        obsolete: &[String],
        wanted: &[Filter],
        out: &mut BytesMut,
    ) -> Result<(), Error> {
        let was_empty = self.is_empty();
        for filters in obsolete.chunks(FILTERS_AT_ONCE) {
            self.unanswered.push_back(version.unsubscribe(REQUEST_ID, filters)?);
        }
        for filters in wanted.chunks(FILTERS_AT_ONCE) {
            self.unanswered.push_back(version.subscribe(REQUEST_ID, filters)?);
        }
        if was_empty {
            self.send_first(out);
        }
        Ok(())
    }

    /// Takes the answer to the first packet. After the last, it gives the grants of them all.
    pub fn handle_answer(&mut self, grants: Vec<Grant>, out: &mut BytesMut) -> Option<Vec<Grant>> {
        self.unanswered.pop_front()?;
        self.grants.extend(grants);
        self.send_first(out);
        self.is_empty().then(|| std::mem::take(&mut self.grants))
    }

    fn send_first(&self, out: &mut BytesMut) {
        if let Some(packet) = self.unanswered.front() {
            out.extend_from_slice(packet);
        }
    }
}
