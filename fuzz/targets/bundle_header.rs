#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    airlock_quarantine::fuzzing::bundle_header(bytes);
});
