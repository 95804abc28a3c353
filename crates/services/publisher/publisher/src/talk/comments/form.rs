//! The pure decisions of sending a series: which form it takes, and what each comment then shows.

use super::series::{self, Series};

/// What a thread is to show of a series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// The only form with a model's text.
    Whole,
    /// The last comment says that the parts are not all there.
    Alone,
    /// The last comment says that a model's text must be left out.
    Withheld,
}

/// What an attempt finds on the thread.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) parts: usize,
    pub(super) posted: usize,
    pub(super) last_was_posted: bool,
    pub(super) is_first_version: bool,
}

/// What one comment is to show.
pub(super) struct Write {
    pub(super) text: String,
    pub(super) is_part: bool,
    pub(super) has_model_text: bool,
    /// Otherwise it is only edited, if it is there.
    pub(super) may_create: bool,
}

/// How a write ended.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Shown,
    /// The comment is not there, and may not be created.
    Missing,
    OverCap,
    /// The forge will not take it.
    Refused,
    /// It was not made, since it could now start an exposed job.
    Exposed,
}

impl Progress {
    /// `None` if parts are to be added, so that the thread's cap decides.
    pub(super) fn form(self, must_withhold: bool) -> Option<Form> {
        if must_withhold {
            Some(Form::Withheld)
        } else if self.posted == self.parts {
            Some(Form::Whole)
        } else {
            (!self.may_add_parts()).then_some(Form::Alone)
        }
    }

    /// A part that came after the last comment would seem to have been there to read.
    fn may_add_parts(self) -> bool {
        self.is_first_version && !self.last_was_posted
    }

    /// One for each part, and then one for the last comment.
    pub(super) fn writes(self, series: &Series, form: Form) -> Vec<Write> {
        let is_whole = form == Form::Whole;
        let part = |text: &String| Write {
            text: series::as_part(if is_whole { text } else { series::WITHDRAWN }),
            is_part: true,
            has_model_text: is_whole,
            may_create: is_whole && self.may_add_parts(),
        };
        let last = Write {
            text: match form {
                Form::Whole => series.last.text.clone(),
                Form::Alone => series::as_alone(&series.alone),
                Form::Withheld => series::as_alone(&series.last.fallback),
            },
            is_part: false,
            has_model_text: is_whole,
            may_create: self.is_first_version,
        };
        series.parts.iter().map(part).chain([last]).collect()
    }
}

impl Form {
    /// The form to begin again in, if this ending rules out the whole. No other form is left.
    pub(super) fn after(self, write: &Write, ending: Ending) -> Option<Self> {
        match (self, ending) {
            (Self::Whole, Ending::Exposed) => Some(Self::Withheld),
            (Self::Whole, Ending::Refused) => Some(Self::Alone),
            (Self::Whole, Ending::Missing) if write.is_part => Some(Self::Alone),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::talk::guard::Guarded;

    /// The two parts and the last comment.
    type Comments = [Option<String>; 3];

    const WITHDRAWN: &str = series::WITHDRAWN;
    const WHOLE: [&str; 3] = ["MODEL 1", "MODEL 2", "MODEL last"];

    fn series() -> Series {
        let last = Guarded { text: WHOLE[2].into(), fallback: "Safe".into() };
        Series { parts: vec![WHOLE[0].into(), WHOLE[1].into()], last, alone: "Alone".into() }
    }

    fn progress(thread: &Comments, is_first_version: bool) -> Progress {
        let posted = thread[..2].iter().flatten().count();
        Progress { parts: 2, posted, last_was_posted: thread[2].is_some(), is_first_version }
    }

    /// The thread after an attempt that has room and fails after `count` writes.
    fn attempt(mut thread: Comments, is_first: bool, withhold: bool, count: usize) -> Comments {
        let progress = progress(&thread, is_first);
        let writes = progress.writes(&series(), progress.form(withhold).unwrap_or(Form::Whole));
        for (comment, write) in thread.iter_mut().zip(writes).take(count) {
            assert_eq!(write.has_model_text, write.text.contains("MODEL"));
            if comment.is_some() || write.may_create {
                *comment = Some(write.text);
            }
        }
        thread
    }

    fn first_lines(thread: &Comments) -> [&str; 3] {
        thread.each_ref().map(|it| it.as_deref().and_then(|it| it.lines().next()).unwrap_or(""))
    }

    fn failed_after(count: usize) -> Comments {
        attempt(Comments::default(), true, false, count)
    }

    #[test]
    fn a_retry_adds_the_rest_if_the_cap_allows() {
        for count in 0..=3 {
            let thread = failed_after(count);
            assert_eq!(progress(&thread, true).form(false).is_none(), count < 2);
            assert_eq!(first_lines(&attempt(thread, true, false, 3)), WHOLE);
        }
    }

    #[test]
    fn a_withdrawn_part_comes_back_only_with_all_the_others() {
        let thread = attempt(failed_after(1), true, true, 3);
        assert_eq!(first_lines(&thread), [WITHDRAWN, "", "Safe"]);
        assert_eq!(first_lines(&attempt(thread, true, false, 3)), [WITHDRAWN, "", "Alone"]);
        let thread = attempt(failed_after(2), true, true, 3);
        assert_eq!(first_lines(&thread), [WITHDRAWN, WITHDRAWN, "Safe"]);
        assert_eq!(first_lines(&attempt(thread, true, false, 3)), WHOLE);
    }

    #[test]
    fn a_later_version_creates_nothing() {
        for (count, expected) in
            [(0, [""; 3]), (1, [WITHDRAWN, "", ""]), (2, [WHOLE[0], WHOLE[1], ""]), (3, WHOLE)]
        {
            assert_eq!(first_lines(&attempt(failed_after(count), false, false, 3)), expected);
        }
    }

    #[test]
    fn a_setback_ends_the_whole_form_and_no_other() {
        let writes = progress(&failed_after(1), true).writes(&series(), Form::Whole);
        let (part, last) = (&writes[1], &writes[2]);
        for (write, ending, next) in [
            (part, Ending::Shown, None),
            (part, Ending::Refused, Some(Form::Alone)),
            (part, Ending::Missing, Some(Form::Alone)),
            (last, Ending::Missing, None),
            (part, Ending::Exposed, Some(Form::Withheld)),
            (last, Ending::Exposed, Some(Form::Withheld)),
        ] {
            assert_eq!(Form::Whole.after(write, ending), next);
            assert_eq!(Form::Alone.after(write, ending), None);
            assert_eq!(Form::Withheld.after(write, ending), None);
        }
    }
}
