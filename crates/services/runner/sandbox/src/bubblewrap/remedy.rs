//! What to do about a sandbox that ended before its first answer.

use std::fs;

use crate::Error;

const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

pub(super) fn explain(why: &str) -> Error {
    let apparmor = fs::read_to_string(APPARMOR_SWITCH).is_ok_and(|value| value.trim() == "1");
    Error::unusable(format!("bubblewrap could not start a sandbox: {why}"), remedy(why, apparmor))
}

fn remedy(why: &str, apparmor_restricts: bool) -> &'static str {
    let mentions = |words: &[&str]| words.iter().any(|word| why.contains(word));
    let lacks_namespaces = mentions(&["namespace", "uid map", "RTM_NEW", "unshare"]);
    if lacks_namespaces && apparmor_restricts {
        "AppArmor keeps user namespaces from it, as on Ubuntu 24.04. To allow them to bubblewrap \
         alone, run `sudo apt install apparmor-profiles && sudo install -m 644 \
         /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
         sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
    } else if lacks_namespaces {
        "Allow unprivileged user namespaces: see the sysctls user.max_user_namespaces and \
         kernel.unprivileged_userns_clone. Inside a container, use Docker instead."
    } else if mentions(&["source path"]) {
        "Let the sandbox's user reach each read-only path. When Airlock runs as root, that user \
         is nobody."
    } else {
        "Check that `bwrap --unshare-all --ro-bind / / --proc /proc true` works for an ordinary \
         user, or use Docker instead."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_s_commands_are_given_only_where_it_is_the_cause() {
        for why in ["setting up uid map: Permission denied", "loopback: Failed RTM_NEWADDR"] {
            assert!(remedy(why, true).contains("apt install apparmor-profiles"));
            assert!(remedy(why, false).contains("user.max_user_namespaces"));
        }
        assert!(!remedy("Can't find source path /opt/go", true).contains("AppArmor"));
    }
}
