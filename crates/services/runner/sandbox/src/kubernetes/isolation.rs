//! Shows that NetworkPolicy has cut a pod off, before anything enters it.
//!
//! A connection that fails proves nothing by itself: the way may be shut for another reason. So a
//! pod starts with a label that lets it reach the runner's own listener, and must do so. Then it
//! loses the label, and must stop reaching it. Only the policy on that pod differs between the two.
//!
//! Some network plugins exempt a pod's own node from policy, so the same goes for Airlock's
//! listener there.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use airlock_toolbox::{Attempt, Attempted};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::pod::PROBING_LABEL;
use super::pods::Pods;
use crate::{Error, Sandbox};

/// One failure could be a lost packet.
const FAILURES_IN_A_ROW: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);

/// The runner's own listener.
pub(super) struct Listener {
    address: SocketAddr,
    _accepting: AbortOnDropHandle<()>,
}

impl Listener {
    /// Binding shows that `ip` is the runner's own.
    pub(super) async fn open(ip: Option<IpAddr>, port: u16) -> Result<Self, Error> {
        let unusable = |problem: String| {
            let remedy = "Set `sandbox.kubernetes.pod_ip` to the runner's `status.podIP`, and \
                          `probe_port` to a free port.";
            Error::unusable(problem, remedy)
        };
        let ip = ip
            .filter(|ip| !(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast()))
            .ok_or_else(|| unusable("the runner does not know its pod's address".into()))?;
        let cannot_listen =
            |error| unusable(format!("cannot listen on {ip}, port {port}: {error}"));
        let listener = TcpListener::bind((ip, port)).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        // A full backlog drops connections just as a policy does.
        let accepting = tokio::spawn(async move {
            loop {
                if listener.accept().await.is_err() {
                    sleep(PAUSE).await;
                }
            }
        });
        Ok(Self { address, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }
}

/// A pod that is still to be cut off.
pub(crate) struct Isolation {
    pub(super) pods: Pods,
    pub(super) name: String,
    pub(super) runner: SocketAddr,
    pub(super) node: Option<SocketAddr>,
    /// For each step.
    pub(super) time_limit: Duration,
}

/// One of the two listeners, which are all that a pod is ever asked to connect to.
struct Target {
    name: &'static str,
    if_never_reached: &'static str,
    /// The fault and its remedy.
    if_still_reached: [&'static str; 2],
}

const RUNNER: Target = Target {
    name: "the runner's listener",
    if_never_reached: "Let pods of the sandbox namespace reach the runners' probe port, as the \
                       chart does.",
    if_still_reached: [
        "NetworkPolicy is not enforced",
        "use a network plugin that enforces policy, and allow nothing more in the sandbox namespace",
    ],
};

const NODE: Target = Target {
    name: "the listener on its node",
    if_never_reached: "See that the chart's node-listener runs on that node, and that the node's \
                       firewall admits pods to its port.",
    if_still_reached: [
        "a pod's own node is open to it",
        "use a network plugin that applies policy to that traffic too, such as Calico or Cilium",
    ],
};

impl Isolation {
    /// Anything but [`Attempted::Stopped`] means that the pod must not be used.
    pub(crate) async fn establish(&self, sandbox: &Sandbox) -> Result<Attempted, Error> {
        let reaches = |listener| async move {
            let attempted = sandbox.attempt(Attempt::Reach(listener)).await?;
            Ok(matches!(attempted, Attempted::Succeeded(_)))
        };
        let mut targets = vec![(RUNNER, self.runner)];
        targets.extend(self.node.map(|node| (NODE, node)));
        let forbid = self.pods.unlabel(&self.name, PROBING_LABEL);
        compare(&targets, reaches, forbid, self.time_limit).await
    }
}

async fn compare<Address: Copy, Reached: Future<Output = Result<bool, Error>>>(
    targets: &[(Target, Address)],
    reaches: impl Fn(Address) -> Reached,
    forbid: impl Future<Output = Result<(), Error>>,
    time_limit: Duration,
) -> Result<Attempted, Error> {
    let seconds = time_limit.as_secs();
    for (Target { name, if_never_reached, .. }, address) in targets {
        let give_up = Instant::now() + time_limit;
        while !reaches(*address).await? {
            if Instant::now() >= give_up {
                let problem = format!(
                    "cannot tell whether NetworkPolicy is enforced: for {seconds} s a new pod \
                     could not reach {name} even where the policy allows it"
                );
                return Err(Error::unusable(problem, if_never_reached));
            }
            sleep(PAUSE).await;
        }
    }

    forbid.await?;
    let give_up = Instant::now() + time_limit;
    for (Target { name, if_still_reached: [fault, remedy], .. }, address) in targets {
        let mut failures = 0;
        while failures < FAILURES_IN_A_ROW {
            if !reaches(*address).await? {
                failures += 1;
            } else if Instant::now() < give_up {
                failures = 0;
            } else {
                return Ok(Attempted::Succeeded(format!(
                    "{fault}: a pod still reached {name} {seconds} s after it was forbidden to; {remedy}"
                )));
            }
            sleep(PAUSE).await;
        }
    }
    let names: Vec<_> = targets.iter().map(|(target, _)| target.name).collect();
    Ok(Attempted::Stopped(format!(
        "it reached {} until the policy forbade it",
        names.join(" and ")
    )))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::ready;

    use super::*;

    /// Whether a pod is judged cut off, if its attempts go as `y` and `n` say, over and over.
    async fn is_cut_off(before: &str, after: &str) -> Result<bool, Error> {
        let (pattern, turn) = (Cell::new(before), Cell::new(0));
        let reaches = |()| {
            let (pattern, turn) = (pattern.get().as_bytes(), turn.replace(turn.get() + 1));
            ready(Ok(pattern[turn % pattern.len()] == b'y'))
        };
        let forbid = async {
            pattern.set(after);
            turn.set(0);
            Ok(())
        };
        let attempted = compare(&[(RUNNER, ())], reaches, forbid, Duration::from_secs(5)).await?;
        Ok(matches!(attempted, Attempted::Stopped(_)))
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_policy_passes_and_a_missing_or_leaky_one_does_not() {
        assert!(is_cut_off("nnny", "yyyynnn").await.unwrap());
        assert!(!is_cut_off("y", "y").await.unwrap());
        assert!(!is_cut_off("y", "nny").await.unwrap());
    }

    #[tokio::test(start_paused = true)]
    async fn a_listener_that_was_never_reached_shows_nothing() {
        assert!(is_cut_off("n", "n").await.unwrap_err().to_string().contains("cannot tell"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_must_be_open_before_the_policy_and_closed_after_it() {
        let judge = async |before, after| {
            let forbidden = Cell::new(false);
            let reaches = |is_node| {
                ready(Ok(if forbidden.get() { is_node && after } else { !is_node || before }))
            };
            let forbid = async {
                forbidden.set(true);
                Ok(())
            };
            let targets = [(RUNNER, false), (NODE, true)];
            compare(&targets, reaches, forbid, Duration::from_secs(5)).await
        };
        assert!(matches!(judge(true, false).await, Ok(Attempted::Stopped(_))));
        let open = judge(true, true).await;
        assert!(matches!(open, Ok(Attempted::Succeeded(how)) if how.contains("own node is open")));
        assert!(judge(false, false).await.unwrap_err().to_string().contains("node-listener"));
    }

    #[tokio::test]
    async fn the_listener_needs_an_address_that_a_pod_could_reach() {
        for ip in [None, "0.0.0.0".parse().ok(), "127.0.0.1".parse().ok()] {
            assert!(Listener::open(ip, 0).await.is_err());
        }
    }
}
