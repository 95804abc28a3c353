//! Judges a sandbox by its facts. They are gathered before any source or command has entered it,
//! so they show a back end that ignored a setting; they would not show a hostile engine.

use airlock_toolbox::Facts;

use crate::process::Expected;

pub(crate) fn breaches(facts: &Facts, expected: &Expected) -> Vec<String> {
    let interfaces: Vec<_> = facts.interfaces.iter().filter(|name| *name != "lo").collect();
    let variables: Vec<_> =
        facts.environment.iter().filter(|name| !expected.environment.contains(*name)).collect();
    let checks = [
        (facts.uid != 0 && facts.gid != 0, "it runs as root".to_owned()),
        (facts.capabilities == 0, format!("it has capabilities {:#x}", facts.capabilities)),
        (facts.no_new_privileges, "it can gain privileges".to_owned()),
        (facts.seccomp || !expected.seccomp, "it has no seccomp filter".to_owned()),
        (facts.root_read_only, "its root is writable".to_owned()),
        (interfaces.is_empty(), format!("it has the network interfaces {interfaces:?}")),
        (variables.is_empty(), format!("it has the unexpected variables {variables:?}")),
    ];
    checks.into_iter().filter(|(holds, _)| !holds).map(|(_, breach)| breach).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn contained() -> Facts {
        Facts {
            protocol: airlock_toolbox::PROTOCOL_VERSION,
            uid: 65534,
            gid: 65534,
            capabilities: 0,
            no_new_privileges: true,
            seccomp: true,
            root_read_only: true,
            interfaces: vec!["lo".into()],
            environment: vec!["HOME".into()],
        }
    }

    pub(crate) fn expected() -> Expected {
        Expected { environment: ["HOME".into()].into(), seccomp: true }
    }

    #[test]
    fn each_loose_setting_is_exactly_one_breach() {
        assert_eq!(breaches(&contained(), &expected()), [""; 0]);
        for (facts, word) in [
            (Facts { uid: 0, ..contained() }, "as root"),
            (Facts { gid: 0, ..contained() }, "as root"),
            (Facts { capabilities: 1, ..contained() }, "capabilities"),
            (Facts { no_new_privileges: false, ..contained() }, "privileges"),
            (Facts { seccomp: false, ..contained() }, "seccomp"),
            (Facts { root_read_only: false, ..contained() }, "writable"),
            (Facts { interfaces: vec!["lo".into(), "eth0".into()], ..contained() }, "eth0"),
            (Facts { environment: vec!["TOKEN".into()], ..contained() }, "TOKEN"),
        ] {
            let found = breaches(&facts, &expected());
            assert!(matches!(&found[..], [breach] if breach.contains(word)), "{found:?}");
        }
    }
}
