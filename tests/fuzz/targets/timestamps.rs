//! A timestamp that jiff reads too is the same instant, and no text upsets the parser.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| isowatch::ingest::oracles::compare_timestamp(text));
