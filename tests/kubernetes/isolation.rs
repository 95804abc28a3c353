//! Tells a test cluster's own network namespace from a machine's or a container's.

use serde_json::Value;

/// The first link in the output of `ip -json -details link` that may lead out of the namespace.
pub(crate) fn way_out(links: &Value) -> Option<&Value> {
    let stays_inside = |link: &&Value| match link["linkinfo"]["info_kind"].as_str() {
        Some("bridge") => true,
        // Its other end is here too, or is a pod's.
        Some("veth") => link["link_netnsid"].is_null() || link["master"].is_string(),
        _ => link["link_type"] == "loopback",
    };
    // `ip` writes an empty object for each link that it leaves out.
    let listed = links.as_array().unwrap().iter().filter(|link| link["ifname"].is_string());
    listed.filter(|link| !stays_inside(link)).map(|link| &link["ifname"]).next()
}

#[test]
fn a_machine_and_a_container_have_a_way_out() {
    use serde_json::json;
    let veth = json!({ "info_kind": "veth" });
    let isolated = [
        json!({ "ifname": "lo", "link_type": "loopback" }),
        json!({ "ifname": "node0", "linkinfo": veth }),
        json!({ "ifname": "pod", "linkinfo": veth, "link_netnsid": 0, "master": "cni0" }),
    ];
    assert_eq!(way_out(&json!(isolated)), None);
    for uplink in [
        json!({ "ifname": "eth0", "link_type": "ether" }),
        json!({ "ifname": "eth0", "linkinfo": veth, "link_netnsid": 0 }),
    ] {
        assert_eq!(way_out(&json!([&isolated[..], &[uplink]].concat())), Some(&json!("eth0")));
    }
}
