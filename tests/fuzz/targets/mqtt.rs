//! Whatever a broker sends is framed as rumqttc frames it, and decoded or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| isowatch::mqtt::oracle::compare_packets(bytes));
