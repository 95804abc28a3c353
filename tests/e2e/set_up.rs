//! A new operator's first hour: `init`, `up`, `doctor` and `probe github`.

mod checks;
mod gateway;
mod init;
mod reference;
mod site;
mod trouble;
mod up;

use std::collections::BTreeSet;

use airlock_simulator::github::Manifest;
use serde_json::Value;

/// A workflow that gives a secret to any push.
const DEPLOY: &str = "on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    steps:\n      \
                      - run: ./deploy ${{ secrets.TOKEN }}\n";

/// The names of doctor's checks that failed, in order.
fn failures(report: &Value) -> Vec<&str> {
    let failed =
        report["checks"].as_array().unwrap().iter().filter(|line| line["result"] == "fail");
    BTreeSet::from_iter(failed.map(|line| line["check"].as_str().unwrap())).into_iter().collect()
}

/// Where a browser would post the page's form, and what.
fn read_form(page: &str) -> (String, Manifest) {
    let attribute = |name: &str| {
        let value = page.split_once(&format!("{name}=\"")).unwrap().1.split('"').next().unwrap();
        value.replace("&quot;", "\"").replace("&lt;", "<").replace("&amp;", "&")
    };
    (attribute("action"), serde_json::from_str(&attribute("value")).unwrap())
}
