//! No payload of line protocol, pairs or rows upsets the decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    // JSON has a target of its own.
    if !matches!(payload.trim_ascii_start(), [b'{' | b'[', ..]) {
        isowatch_fuzz::ingest(payload);
    }
});
