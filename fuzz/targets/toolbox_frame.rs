//! A frame from a sandbox is read to its stated length and no further, and survives a round trip.
#![no_main]

use airlock_toolbox::{Frame, Header, Response};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut rest = bytes;
    while let Some(&header) = rest.first_chunk() {
        let before = rest.len();
        let Ok(frame) = Frame::<Response>::read(&mut rest) else { break };
        assert_eq!(before - rest.len(), Header::BYTES + Header::parse(header).unwrap().length());
        let wire = frame.encode().unwrap();
        assert_eq!(Frame::<Response>::read(&mut &wire[..]).unwrap().encode().unwrap(), wire);
    }
});
