//! A stand-in for a network plugin that enforces NetworkPolicy. It turns the cluster's policies
//! into firewall rules in the cluster's own network namespace, and knows only what the chart uses.
//!
//! Like some real ones it is late: a pod is open until its address has been reported.

use std::collections::BTreeMap;
use std::convert::Infallible;

use futures::StreamExt as _;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Api, ResourceExt as _};

use crate::cluster::{Cluster, run};

struct Direction {
    /// As in `policyTypes`. Its chain has the same name.
    name: &'static str,
    /// The flags of iptables for the address of the pod, and of its peer.
    own: &'static str,
    peer: &'static str,
}

const EGRESS: Direction = Direction { name: "Egress", own: "-s", peer: "-d" };
const INGRESS: Direction = Direction { name: "Ingress", own: "-d", peer: "-s" };

type Rule = (Vec<NetworkPolicyPeer>, Vec<NetworkPolicyPort>);

pub(crate) struct Enforcer {
    pods: Api<Pod>,
    policies: Vec<NetworkPolicy>,
}

impl Enforcer {
    /// Having a [`Cluster`] shows that this network namespace is not the machine's.
    pub(crate) async fn start(cluster: &Cluster) -> Self {
        let policies = Api::all(cluster.client.clone()).list(&Default::default()).await;
        let this =
            Self { pods: Api::all(cluster.client.clone()), policies: policies.unwrap().items };
        this.apply().await;
        attach("FORWARD", EGRESS).await;
        attach("FORWARD", INGRESS).await;
        this
    }

    /// Until now, a pod's own node was open to it, as some plugins leave it.
    pub(crate) async fn close_the_node(&self) {
        attach("INPUT", EGRESS).await;
    }

    pub(crate) async fn follow(&self) -> Infallible {
        loop {
            let version = self.apply().await;
            let changes = self.pods.watch(&Default::default(), &version).await.unwrap();
            Box::pin(changes).next().await;
        }
    }

    /// Returns the version of the pods that the rules are for.
    async fn apply(&self) -> String {
        let list = self.pods.list(&Default::default()).await.unwrap();
        let pods: Vec<_> = list.iter().filter_map(|pod| Some((pod, address(pod)?))).collect();
        let mut lines =
            ["*filter", ":Egress - [0:0]", ":Ingress - [0:0]"].map(String::from).to_vec();
        for direction in [EGRESS, INGRESS] {
            let Direction { name, own, .. } = direction;
            lines.push(format!("-A {name} -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN"));
            for (pod, ip) in &pods {
                let Some(rules) = self.rules_for(pod, &direction) else { continue };
                let allowed = rules.iter().flat_map(|rule| matches(rule, &direction, &pods));
                lines.extend(allowed.map(|what| format!("-A {name} {own} {ip} {what} -j RETURN")));
                lines.push(format!("-A {name} {own} {ip} -j DROP"));
            }
        }
        let table = lines.join("\n") + "\nCOMMIT\n";
        run("iptables-restore", &["--wait", "--noflush"], &table).await.unwrap();
        list.metadata.resource_version.unwrap()
    }

    /// `None` if no policy restricts the pod in that direction.
    fn rules_for(&self, pod: &Pod, direction: &Direction) -> Option<Vec<Rule>> {
        let mut found: Option<Vec<Rule>> = None;
        for policy in self.policies.iter().filter(|policy| policy.namespace() == pod.namespace()) {
            let spec = policy.spec.clone().unwrap();
            let binds = spec.policy_types.unwrap().iter().any(|name| name == direction.name);
            if !binds || !selects(spec.pod_selector.as_ref(), pod.labels()) {
                continue;
            }
            let rules: Vec<_> = if direction.name == EGRESS.name {
                spec.egress.into_iter().flatten().map(|it| (it.to, it.ports)).collect()
            } else {
                spec.ingress.into_iter().flatten().map(|it| (it.from, it.ports)).collect()
            };
            let rules = rules.into_iter().map(|it| (it.0.unwrap_or_default(), it.1.unwrap()));
            found.get_or_insert_default().extend(rules);
        }
        found
    }
}

async fn attach(hook: &str, chain: Direction) {
    run("iptables", &["--wait", "--insert", hook, "--jump", chain.name], "").await.unwrap();
}

/// A pod that has ended keeps an address that is no longer its own.
fn address(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref()?;
    let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    status.pod_ip.as_deref().filter(|_| !has_ended)
}

fn matches((peers, ports): &Rule, direction: &Direction, pods: &[(&Pod, &str)]) -> Vec<String> {
    let is_peer = |pod: &Pod| {
        let namespace = [("kubernetes.io/metadata.name".to_owned(), pod.namespace().unwrap())];
        peers.iter().any(|peer| {
            let spaces = peer.namespace_selector.as_ref().expect("a peer names its namespace");
            selects(Some(spaces), &namespace.clone().into())
                && selects(peer.pod_selector.as_ref(), pod.labels())
        })
    };
    let addresses = match peers.is_empty() {
        true => vec!["0.0.0.0/0"],
        false => pods.iter().filter(|(pod, _)| is_peer(pod)).map(|(_, ip)| *ip).collect(),
    };
    let mut all = Vec::new();
    for NetworkPolicyPort { port, protocol, .. } in ports {
        let Some(IntOrString::Int(port)) = port else { panic!("a port is a number") };
        let (flag, protocol) = (direction.peer, protocol.as_ref().unwrap().to_lowercase());
        all.extend(addresses.iter().map(|ip| format!("{flag} {ip} -p {protocol} --dport {port}")));
    }
    all
}

fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    let LabelSelector { match_labels, match_expressions } = selector.cloned().unwrap_or_default();
    assert_eq!(match_expressions, None, "only matchLabels is understood");
    match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
}
