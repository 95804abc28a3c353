#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    airlock_bus::fuzzing::subject(&String::from_utf8_lossy(bytes));
});
