//! Showing the lines of a checkup, for `doctor` and `init`.

use airlock_proto::v1::CheckupLine;
use airlock_proto::v1::checkup_line::Standing;
use serde_json::{Value, json};

use crate::output::{Page, bad, bold, dim, good, plain, warn};

/// A standing that this release does not know has not passed.
pub(crate) fn has_failed(line: &CheckupLine) -> bool {
    matches!(line.standing(), Standing::Fail | Standing::Unspecified)
}

pub(crate) fn json(lines: &[CheckupLine]) -> Value {
    let entry = |line: &CheckupLine| {
        let result = match line.standing() {
            Standing::Pass => "pass",
            Standing::Confirm => "confirm",
            Standing::Fail | Standing::Unspecified => "fail",
        };
        let CheckupLine { check, subject, detail, remedy, .. } = line;
        json!({"check": check, "subject": subject, "result": result, "detail": detail, "remedy": remedy})
    };
    lines.iter().map(entry).collect()
}

pub(crate) fn write(page: &mut Page, line: &CheckupLine) {
    let mark = match line.standing() {
        Standing::Pass => good("ok     "),
        Standing::Confirm => warn("confirm"),
        Standing::Fail | Standing::Unspecified => bad("FAILED "),
    };
    let subject = (!line.subject.is_empty()).then(|| dim(format!("{}:", line.subject)));
    let name = bold(format!("{:16}", line.check));
    page.line([mark, name].into_iter().chain(subject).chain([plain(&line.detail)]));
    if !line.remedy.is_empty() {
        page.text(format!("{:24} {}", "", line.remedy));
    }
}
