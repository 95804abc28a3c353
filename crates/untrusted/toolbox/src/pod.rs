//! What the toolbox and its host agree on when the sandbox is a Kubernetes pod.

use std::io;

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit as _, StreamCipher as _};

/// Makes the toolbox the init container's, which makes the paths below and exits. The names of
/// layers may follow, whose tars it then reads from stdin in that order.
pub const PROVISION: &str = "--provision-pod";
/// With an address and a port, makes the toolbox the listener that sandboxes try on their node.
pub const LISTEN: &str = "--listen-on-node";
/// As the first argument, makes the toolbox read an [`OutputCipher`]'s key before its first request.
pub const ENCRYPT_OUTPUT: &str = "--encrypt-output";

/// A volume that is read-only to the sandbox.
pub const TOOLS: &str = "/.airlock";
pub const TOOLBOX: &str = "/.airlock/airlock-toolbox";
/// Kubelet mounts a writable file of the node's into every container. This puts it in a folder
/// that the sandbox's user cannot enter.
pub const TERMINATION_LOG: &str = "/.airlock/closed/termination-log";
/// The folder of the workspace's volume that the sandbox gets. The volume itself is root's, and
/// git refuses a repository that another user owns.
pub const WORKSPACE_FOLDER: &str = "files";
/// Where the init container sees the volume of a layer that is to be built. The sandbox gets the
/// same folder of it.
pub const BUILDING: &str = "/.airlock-building";

/// Encrypts the toolbox's stdout. A node copies that to its logs, and it carries source code.
///
/// Each key serves one sandbox, and travels on stdin, which is not logged.
pub struct OutputCipher(ChaCha20);

impl OutputCipher {
    pub const KEY_BYTES: usize = 32;

    pub fn new(key: [u8; Self::KEY_BYTES]) -> Self {
        Self(ChaCha20::new(&key.into(), &[0; 12].into()))
    }

    /// Encrypts the next bytes of the stream or, at its other end, decrypts them.
    pub fn apply(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.0.try_apply_keystream(bytes).map_err(|_| io::Error::other("too much output"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_decrypts_it_wherever_the_stream_is_cut() {
        let mut hidden = *b"fn main() {}";
        OutputCipher::new([1; 32]).apply(&mut hidden).unwrap();
        for (key, readable) in [([1; 32], true), ([2; 32], false)] {
            let (mut cipher, mut shown) = (OutputCipher::new(key), hidden);
            shown.chunks_mut(5).for_each(|chunk| cipher.apply(chunk).unwrap());
            assert_eq!(&shown == b"fn main() {}", readable);
        }
    }
}
