//! The audit log, of which the release wrote the start and today's services the rest.

use crate::installation::Installation;

pub(crate) async fn the_chain_verifies_across_the_upgrade(airlock: &Installation) {
    let signer = airlock.stack.config().audit.signers[0].to_string();
    let verify = async |arguments: &[&str]| {
        let arguments = [&["audit", "verify", "--json", "--key", &signer][..], arguments].concat();
        airlock.command(&arguments).await.json()
    };
    let old_file = airlock.recording.path("audit.jsonl").display().to_string();
    let old = verify(&[&old_file]).await;
    let old_head = old["head"].as_str().unwrap();

    let details = airlock.command(&["audit", "show", "--json", &old_file]).await.stdout;
    assert!(details.contains("before.txt"), "the old records' details do not open: {details}");

    let all_sealed = async || {
        let query = sqlx::query_scalar("select not exists (select from audit_unsealed)");
        let sealed: bool = query.fetch_one(airlock.stack.pool()).await.unwrap();
        sealed.then_some(())
    };
    airlock.until("the audit log to be sealed", all_sealed).await;
    let [whole, rest] = ["whole.jsonl", "rest.jsonl"]
        .map(|name| airlock.folder.path().join(name).display().to_string());
    airlock.command(&["audit", "export", "--output", &whole]).await;
    airlock.command(&["audit", "export", "--since", old_head, "--output", &rest]).await;

    // The migrated rows still hash to the old head, and a new export joins the old one.
    for files in [&[whole.as_str()][..], &[old_file.as_str(), rest.as_str()]] {
        let new = verify(&[&["--head", old_head][..], files].concat()).await;
        assert!(new["count"].as_u64() > old["count"].as_u64(), "{files:?}: {new}");
    }
}
