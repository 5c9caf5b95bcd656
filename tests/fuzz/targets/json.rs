//! Whatever serde_json reads is read the same, and no payload upsets the decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    isowatch::ingest::oracles::compare_json(text);
    isowatch_fuzz::ingest(text.as_bytes());
});
