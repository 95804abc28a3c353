//! Judges a sandbox by its facts. They are gathered before any source or command has entered it,
//! so they show a back end that ignored a setting; they would not show a hostile engine.

use airlock_toolbox::Facts;

use crate::process::Expected;
use crate::{Check, Finding};

pub(crate) fn judge(facts: &Facts, expected: &Expected) -> Vec<Finding> {
    let interfaces: Vec<_> = facts.interfaces.iter().filter(|name| *name != "lo").collect();
    let is_stray =
        |name: &&String| expected.environment.as_ref().is_some_and(|known| !known.contains(*name));
    let variables: Vec<_> = facts.environment.iter().filter(is_stray).collect();
    let finding = |check, passed, good: &str, bad: &str| Finding {
        check,
        passed,
        detail: if passed { good } else { bad }.to_owned(),
    };
    vec![
        finding(
            Check::Environment,
            variables.is_empty(),
            &format!("only {}", facts.environment.join(", ")),
            &format!("it has the unexpected variables {variables:?}"),
        ),
        finding(
            Check::Capabilities,
            facts.capabilities == 0,
            "none",
            &format!("it has capabilities {:#x}", facts.capabilities),
        ),
        finding(Check::NoNewPrivileges, facts.no_new_privileges, "set", "it can gain privileges"),
        finding(
            Check::NotRoot,
            facts.uid != 0 && facts.gid != 0,
            &format!("user {}, group {}", facts.uid, facts.gid),
            "it runs as root",
        ),
        finding(Check::ReadOnlyRoot, facts.root_read_only, "read-only", "its root is writable"),
        finding(
            Check::Seccomp,
            facts.seccomp || !expected.seccomp,
            if facts.seccomp {
                "a filter is in force"
            } else {
                "the runtime's kernel takes its place"
            },
            "it has no seccomp filter",
        ),
        finding(
            Check::Network,
            interfaces.is_empty() || expected.isolation.is_some(),
            if interfaces.is_empty() { "no interface but loopback" } else { "a pod's interface" },
            &format!("it has the network interfaces {interfaces:?}"),
        ),
    ]
}

pub(crate) fn breaches(facts: &Facts, expected: &Expected) -> Vec<String> {
    let findings = judge(facts, expected);
    findings.iter().filter(|finding| !finding.passed).map(ToString::to_string).collect()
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
        Expected { environment: Some(["HOME".into()].into()), seccomp: true, isolation: None }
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
