use super::*;

fn rule() -> Rule {
    let own_addresses = ["10.0.0.5", "fd12::5"].map(|it| it.parse().unwrap()).into();
    Rule { hosts: None, own_names: vec!["nats".into()], own_addresses }
}

fn judge(addresses: &str) -> Result<Addresses, Refusal> {
    rule().addresses(&Vec::from_iter(addresses.split(' ').map(|it| it.parse().unwrap())))
}

#[test]
fn only_https_to_a_name_passes() {
    let refusal = |host, port| rule().name(host, port).err();
    assert_eq!(rule().name("Files.Example.", 443).unwrap().as_str(), "files.example");
    for host in [
        "10.0.0.7",
        "[::1]",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.1.",
        "",
        "a..b",
        "a b",
        "a`b",
    ] {
        assert_eq!(refusal(host, 443), Some(Refusal::NotAName), "{host}");
    }
    for host in ["localhost", "LOCALHOST.", "a.localhost"] {
        assert_eq!(refusal(host, 443), Some(Refusal::SpecialAddress), "{host}");
    }
    assert_eq!(refusal("NATS.", 443), Some(Refusal::OwnServer));
    for port in [22, 80, 4443] {
        assert_eq!(refusal("files.example", port), Some(Refusal::NotHttps));
    }
    for host in ["mirror", "7.example", "127.0.0.1.example", "localhost.example", "nats.example"] {
        assert_eq!(refusal(host, 443), None, "{host}");
    }
}

#[test]
fn a_list_of_hosts_only_narrows() {
    let listing = |patterns: &[&str]| {
        let hosts = patterns.iter().map(|&it| it.to_owned().try_into().unwrap()).collect();
        Rule { hosts: Some(hosts), ..rule() }
    };
    let narrow = listing(&["*.a.example", "nats"]);
    assert!(narrow.name("Files.A.example.", 443).is_ok());
    assert_eq!(narrow.name("files.b.example", 443), Err(Refusal::NotListed));
    assert_eq!(narrow.name("nats", 443), Err(Refusal::OwnServer));
    assert_eq!(listing(&[]).name("files.a.example", 443), Err(Refusal::NotListed));
}

#[test]
fn each_special_address_is_refused_and_its_neighbour_is_not() {
    for (special, neighbour) in [
        ("127.0.0.1", "128.0.0.1"),
        ("127.255.255.254", "126.255.255.254"),
        ("0.0.0.0", "1.0.0.0"),
        ("0.1.2.3", "10.1.2.3"),
        ("169.254.169.254", "169.253.169.254"),
        ("224.0.0.1", "223.255.255.1"),
        ("255.255.255.255", "192.168.255.255"),
        ("100.100.100.200", "100.100.100.201"),
        ("168.63.129.16", "168.63.129.17"),
        ("192.0.0.192", "172.16.0.192"),
        ("::", "2001:db8::"),
        ("::1", "2001:db8::1"),
        ("fe80::1", "fd80::1"),
        ("ff02::1", "fc02::1"),
        ("fd00:ec2::254", "fd00:ec3::254"),
        ("fd20:ce::254", "fd20:cf::254"),
        ("::ffff:127.0.0.1", "::ffff:10.0.0.1"),
        ("::169.254.169.254", "2001:db8::169.254.169.254"),
        ("::ffff:0:127.0.0.1", "::ffff:0:10.0.0.1"),
        ("64:ff9b::169.254.169.254", "64:ff9b::203.0.113.9"),
        ("64:ff9b:1::169.254.169.254", "64:ff9b:1::203.0.113.9"),
        ("64:ff9b:1:0:a9:fea9:fe00:0", "64:ff9b:1:0:cb:71:900:0"),
        ("64:ff9b:1:a9:fe:a9fe::", "64:ff9b:1:cb:0:7109::"),
        ("64:ff9b:1:a9fe:a9:fe00::", "64:ff9b:1:cb00:71:900::"),
        ("2002:7f00:1::", "2002:cb00:7109::"),
        ("2001:0:1::1", "2001:4:1::1"),
    ] {
        assert_eq!(judge(special), Err(Refusal::SpecialAddress), "{special}");
        assert!(judge(neighbour).is_ok(), "{neighbour}");
    }
}

#[test]
fn our_own_servers_are_refused_in_every_form() {
    for own in ["10.0.0.5", "::ffff:10.0.0.5", "64:ff9b::10.0.0.5", "fd12::5"] {
        assert_eq!(judge(own), Err(Refusal::OwnServer), "{own}");
    }
    assert_eq!(judge("10.0.0.6").unwrap().as_slice(), ["10.0.0.6:443".parse().unwrap()]);
}

#[test]
fn one_forbidden_address_refuses_the_name() {
    assert!(judge("203.0.113.9 2001:db8::9").is_ok());
    assert!(judge("203.0.113.9 127.0.0.1").is_err() && judge("::1 203.0.113.9").is_err());
}
