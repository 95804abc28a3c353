//! A bundle's author knows the ids of blobs that were withheld from it, and must get no copy of them.

use std::collections::BTreeSet;
use std::fs;

use airlock_diff_rules::{Settings, Verdict};
use airlock_quarantine::{InspectError, Limits};

use crate::{World, git, quarantines};

/// The rule that refuses the bundle while `notes.txt` is withheld, if any.
fn refusal(world: &World) -> Option<&'static str> {
    let blob = git(&world.repo, "rev-parse HEAD:notes.txt").trim().to_owned();
    let with = quarantines(&Limits::default()).remove(0).withholding(BTreeSet::from([blob]));
    match with.inspect(&world.repo, &world.base, &world.bundle) {
        Ok(_) => None,
        Err(InspectError::Refused(finding)) => Some(finding.rule.name()),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_withheld_blob_cannot_be_given_another_name() {
    let world = World::new();
    world.write("copy.txt", "nearly a note\n");
    world.submit();
    assert_eq!(refusal(&world), None);

    world.write("copy.txt", fs::read(world.work.join("notes.txt")).unwrap());
    world.submit();
    assert_eq!(refusal(&world), Some("protected-path"));
    world.expect("pass");
}

#[test]
fn a_link_may_not_lead_to_a_withheld_file() {
    for (target, verdict) in [("notes.txt", Verdict::Refuse), ("README.md", Verdict::Hold)] {
        let world = World::new();
        std::os::unix::fs::symlink(target, world.work.join("link")).unwrap();
        world.submit();
        let blob = git(&world.repo, "rev-parse HEAD:notes.txt");
        let with = quarantines(&Limits::default()).remove(0).withholding(BTreeSet::from([blob]));
        let settings = Settings::default().for_a_request();
        let checked = with.check(&world.repo, &world.base, &world.bundle, &settings, None);
        assert_eq!(checked.unwrap().judgement().verdict, verdict);
    }
}

#[test]
fn a_delta_against_the_base_is_refused_while_anything_is_withheld() {
    let mut world = World::new();
    let long: String = (0..200).map(|number| format!("line {number}\n")).collect();
    fs::write(world.repo.join("notes.txt"), &long).unwrap();
    git(&world.repo, "commit -qam longer");
    git(&world.work, "pull -q");
    world.base = git(&world.repo, "rev-parse HEAD").trim().parse().unwrap();
    world.write("notes.txt", long + "more\n");
    world.submit();
    assert_eq!(refusal(&world), Some("malformed-bundle"));
    world.expect("pass");
}
