//! Prints the results of checks, for `doctor` and `init`.

use airlock_command::output::{Page, bad, bold, dim, good, plain, warn};
use airlock_proto::v1::DoctorLine;
use airlock_proto::v1::doctor_line::Severity;
use serde_json::{Value, json};

/// A severity that this release does not know has not passed.
pub(crate) fn has_failed(line: &DoctorLine) -> bool {
    matches!(line.severity(), Severity::Fail | Severity::Unspecified)
}

pub(crate) fn json(lines: &[DoctorLine]) -> Value {
    let entry = |line: &DoctorLine| {
        let result = match line.severity() {
            Severity::Pass => "pass",
            Severity::Confirm => "confirm",
            Severity::Fail | Severity::Unspecified => "fail",
        };
        let DoctorLine { check, subject, detail, remedy, .. } = line;
        json!({"check": check, "subject": subject, "result": result, "detail": detail, "remedy": remedy})
    };
    lines.iter().map(entry).collect()
}

pub(crate) fn write(page: &mut Page, line: &DoctorLine) {
    let mark = match line.severity() {
        Severity::Pass => good("ok     "),
        Severity::Confirm => warn("confirm"),
        Severity::Fail | Severity::Unspecified => bad("FAILED "),
    };
    let subject = (!line.subject.is_empty()).then(|| dim(format!("{}:", line.subject)));
    let name = bold(format!("{:16}", line.check));
    page.line([mark, name].into_iter().chain(subject).chain([plain(&line.detail)]));
    if !line.remedy.is_empty() {
        page.text(format!("{:24} {}", "", line.remedy));
    }
}
