#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    airlock_git::fuzzing::git_output(bytes);
});
