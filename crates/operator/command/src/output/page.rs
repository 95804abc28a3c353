//! Text for a person: lines, tables and a little colour.

use std::fmt::Display;

use console::{Style, measure_text_width};

use super::clean;

/// Cleaned text in one style.
#[derive(Debug, Clone)]
pub struct Span {
    text: String,
    style: Style,
}

impl Span {
    fn new(text: impl Display, style: Style) -> Self {
        Self { text: clean::lines(&text.to_string()), style }
    }

    fn on_one_line(self) -> Self {
        Self { text: self.text.replace(['\n', '\t'], " "), ..self }
    }
}

pub fn plain(text: impl Display) -> Span {
    Span::new(text, Style::new())
}

pub fn bold(text: impl Display) -> Span {
    Span::new(text, Style::new().bold())
}

pub fn dim(text: impl Display) -> Span {
    Span::new(text, Style::new().dim())
}

pub fn good(text: impl Display) -> Span {
    Span::new(text, Style::new().green())
}

pub fn warn(text: impl Display) -> Span {
    Span::new(text, Style::new().yellow())
}

pub fn bad(text: impl Display) -> Span {
    Span::new(text, Style::new().red().bold())
}

#[derive(Debug)]
pub struct Page {
    text: String,
    colour: bool,
    indent: usize,
}

impl Page {
    pub(super) fn new(colour: bool) -> Self {
        Self { text: String::new(), colour, indent: 0 }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }

    pub fn text(&mut self, text: impl Display) {
        self.line([plain(text)]);
    }

    /// The spans, with a space between them.
    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        let painted: Vec<_> = spans.into_iter().map(|span| self.paint(&span)).collect();
        self.push(&painted.join(" "));
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.line([bold(text)]);
    }

    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.indent += 2;
        write(self);
        self.indent -= 2;
    }

    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [Span; N]>,
    ) {
        self.columns(std::iter::once(header.map(dim)).chain(rows));
    }

    /// A table with no header.
    pub fn columns<const N: usize>(&mut self, rows: impl IntoIterator<Item = [Span; N]>) {
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(Span::on_one_line)).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| measure_text_width(&row[column].text)).max().unwrap_or(0)
        });
        for row in rows {
            let cells = row.iter().zip(widths).map(|(cell, width)| {
                self.paint(cell) + &" ".repeat(width - measure_text_width(&cell.text))
            });
            self.push(&cells.collect::<Vec<_>>().join("  "));
        }
    }

    fn paint(&self, span: &Span) -> String {
        span.style.apply_to(&span.text).force_styling(self.colour).to_string()
    }

    fn push(&mut self, text: &str) {
        for line in text.trim_end().split('\n') {
            self.text.push_str(format!("{}{line}", " ".repeat(self.indent)).trim_end());
            self.text.push('\n');
        }
    }
}
