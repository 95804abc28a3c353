//! What is known of a word before the shell expands it, and the commands that expanding it runs.

use brush_parser::word::{
    self, ParameterExpr, ParameterTransformOp, WordPiece, WordPieceWithSource,
};

use super::limits;
use crate::commands::call::{Arg, Rest};
use crate::commands::scan::{Scan, Scanned, Unclear};

impl Scan {
    pub(super) fn word(&mut self, written: &str) -> Scanned<Arg> {
        self.spend(limits::of_word(written))?;
        let pieces = word::parse(written, &self.scope.dialect.options()).map_err(|_| unread())?;
        let mut arg =
            Arg::new("", if written.starts_with('~') { Rest::Text } else { Rest::Nothing });
        self.pieces(written, &pieces, false, &mut arg)?;
        arg.appends_to_path = appends_to_path(written);
        Ok(arg)
    }

    /// For text in which quotes hide no expansion, such as a here-document.
    pub(super) fn text(&mut self, written: &str) -> Scanned<Arg> {
        if !written.contains(['$', '`', '\\']) {
            return Ok(Arg::new(written, Rest::Nothing));
        }
        self.spend(limits::of_word(written))?;
        let pieces = word::parse_heredoc(written, &self.scope.dialect.options());
        let mut arg = Arg::default();
        self.pieces(written, &pieces.map_err(|_| unread())?, true, &mut arg)?;
        Ok(arg)
    }

    fn pieces(
        &mut self,
        written: &str,
        pieces: &[WordPieceWithSource],
        is_quoted: bool,
        arg: &mut Arg,
    ) -> Scanned {
        let expanded = if is_quoted { Rest::Text } else { Rest::Words };
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let onwards = written.get(*start_index..).ok_or_else(unread)?;
            let source = written.get(*start_index..*end_index).ok_or_else(unread)?;
            match piece {
                // An expansion that the parser gave up on, but a shell may not.
                WordPiece::Text(_)
                    if ["$(", "${", "$["].iter().any(|it| onwards.starts_with(it)) =>
                {
                    return Err(unread());
                }
                WordPiece::Text(text) if is_quoted => arg.push(text),
                WordPiece::Text(text) => push_unquoted(arg, text, onwards)?,
                WordPiece::SingleQuotedText(text) => arg.push(text),
                WordPiece::EscapeSequence(text) => arg.push(text.get(1..).unwrap_or_default()),
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(written, inner, true, arg)?,
                WordPiece::GettextDoubleQuotedSequence(inner) => {
                    arg.push_unknown(Rest::Text);
                    self.pieces(written, inner, true, arg)?;
                }
                // Shells, and the two halves of the parser, differ on where this ends.
                WordPiece::AnsiCQuotedText(text) if text.contains('\'') => return Err(unread()),
                WordPiece::AnsiCQuotedText(_) | WordPiece::TildeExpansion(_) => {
                    arg.push_unknown(Rest::Text);
                }
                WordPiece::ParameterExpansion(ParameterExpr::Transform {
                    op: ParameterTransformOp::PromptExpand,
                    ..
                }) => return Err(Unclear::hidden("`${name@P}`", "Leave it out.")),
                WordPiece::ParameterExpansion(_) => {
                    self.text(source.strip_prefix("${").unwrap_or_default())?;
                    arg.push_unknown(if source.contains('@') { Rest::Words } else { expanded });
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.text(&expression.value)?;
                    arg.push_unknown(Rest::Text);
                }
                // The parser keeps backslashes that a shell takes out.
                WordPiece::BackquotedCommandSubstitution(_) if source.contains('\\') => {
                    return Err(unread());
                }
                // On the line of a `<<`, the tokenizer moves a substitution's words out of it.
                WordPiece::CommandSubstitution(line) if line.trim().is_empty() => {
                    return Err(unread());
                }
                WordPiece::CommandSubstitution(line)
                | WordPiece::BackquotedCommandSubstitution(line) => {
                    self.nested(|scan| scan.parse(line))?;
                    arg.push_unknown(expanded);
                }
            }
        }
        Ok(())
    }
}

fn appends_to_path(written: &str) -> bool {
    let Some(value) = written.strip_prefix("PATH=") else { return false };
    let value = value.strip_prefix('"').unwrap_or(value);
    let rest = value.strip_prefix("$PATH").or_else(|| value.strip_prefix("${PATH}"));
    rest.is_some_and(|rest| rest.trim_start_matches('"').starts_with(':'))
}

/// `onwards` is the word from the start of `text` to its end.
fn push_unquoted(arg: &mut Arg, text: &str, onwards: &str) -> Scanned {
    // A shell would have ended the word there.
    if text.contains([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')']) {
        return Err(unread());
    }
    let has_braces = onwards.contains('}') && (onwards.contains(',') || onwards.contains(".."));
    let has_class = onwards.contains(']');
    let pattern = text.find(|c| match c {
        '{' => has_braces,
        '[' => has_class,
        _ => matches!(c, '*' | '?'),
    });
    arg.push(&text[..pattern.unwrap_or(text.len())]);
    if pattern.is_some() {
        arg.push_unknown(Rest::Matches);
    }
    Ok(())
}

fn unread() -> Unclear {
    Unclear::Unreadable(
        "Nothing was run, since the quotes or expansions in this line cannot be checked. Use \
         $(…) for backquotes, quote a here-document's tag, as in <<'EOF', and put no $(…) or ${…} \
         after the tag on its line."
            .to_owned(),
    )
}
