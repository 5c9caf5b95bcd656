//! What the targets share.

use std::time::Duration;

use isowatch::engine::{Limits, Reading, Time};
use isowatch::ingest::{Ingest, Message, Settings};

/// Decodes a payload twice, since a decoder remembers, and checks what comes of it.
pub fn ingest(payload: &[u8]) {
    let limits = Limits { assets: 50, tags: 50 };
    let mut ingest = Ingest::new(&Settings::default(), limits, "isowatch").unwrap();
    let check = &mut |reading: &Reading<'_>| assert_eq!(reading.tags.len(), reading.values.len());
    for second in [1_773_480_000, 1_773_480_001] {
        let arrived = Time::default() + Duration::from_secs(second);
        ingest.handle_message(&Message::new("plant/pump", payload, arrived), check);
        assert!(ingest.samples().all(|sample| sample.value.is_finite()));
    }
    ingest.flush(check);
    ingest.restore(&ingest.save()).unwrap();
}
