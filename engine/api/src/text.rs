//! The text format, for tools that parse it with the `wast` crate themselves.

use std::borrow::Cow;
use std::path::Path;

use wast::lexer::{Lexer, Token, TokenKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;

/// Text in which each folded legacy `try` is written flat, the only way that `wast` reads it.
///
/// `(try (do A) (catch $e B))` becomes `try A catch $e B end`. No line moves.
#[derive(Debug)]
pub struct Unfolded<'a> {
    original: &'a str,
    text: Cow<'a, str>,
    /// After each edit, the offset in `text` and the offset in `original`.
    anchors: Vec<(usize, usize)>,
}

/// An open parenthesis, by what follows it.
#[derive(Clone, Copy, PartialEq)]
enum List {
    /// A `try` before its `do`, with the parenthesis.
    Try(Token),
    /// A `try` after its `do`.
    Clauses(Last),
    /// A `do`, a `catch`, a `catch_all` or a `delegate`.
    Clause,
    If,
    Annotation,
    Other,
}

/// The clause that a `try` has had last.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Do,
    Catch,
    CatchAll,
    Delegate,
}

/// Tokens, and what replaces each.
type Edits = Vec<(Token, &'static str)>;

impl<'a> Unfolded<'a> {
    /// Unfolds `text`.
    ///
    /// # Errors
    ///
    /// If the clauses of a `try` are out of order. Every other mistake is left for the parser.
    pub fn new(original: &'a str) -> Result<Self, wast::Error> {
        let mut edits = match original.contains("try") {
            true => edits(original)?,
            false => Edits::new(),
        };
        edits.sort_by_key(|(token, _)| token.offset);
        let (mut text, mut anchors, mut done) = (String::new(), Vec::new(), 0);
        for (token, replacement) in edits {
            text.extend([&original[done..token.offset], replacement]);
            done = token.offset + token.len as usize;
            anchors.push((text.len(), done));
        }
        let text = match anchors.is_empty() {
            true => original.into(),
            false => (text + &original[done..]).into(),
        };
        Ok(Self {
            original,
            text,
            anchors,
        })
    }

    /// The text to parse.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The place in the original of `span`, which is in [`text`](Self::text).
    pub fn original_span(&self, span: Span) -> Span {
        let after = self.anchors.partition_point(|at| at.0 <= span.offset());
        let (new, old) = self.anchors[..after].last().copied().unwrap_or_default();
        // What replaces a token lies at that token.
        let next = self.anchors.get(after).map(|at| at.1 - 1);
        let offset = old + span.offset() - new;
        Span::from_offset(offset.min(next.unwrap_or(self.original.len())))
    }

    /// `error`, which is about [`text`](Self::text), at its place in the original.
    pub fn original_error(&self, error: wast::Error) -> wast::Error {
        wast::Error::new(self.original_span(error.span()), error.message())
    }

    /// The binary form of the module that it is the text of.
    ///
    /// # Errors
    ///
    /// If it does not parse. The error's span is in the original.
    pub fn assemble(&self) -> Result<Vec<u8>, wast::Error> {
        ParseBuffer::new(self.text())
            .and_then(|buffer| parser::parse::<wast::Wat<'_>>(&buffer)?.encode())
            .map_err(|error| self.original_error(error))
    }
}

fn edits(text: &str) -> Result<Edits, wast::Error> {
    use TokenKind::*;
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let is_blank = |token: &Token| matches!(token.kind, Whitespace | LineComment | BlockComment);
    let tokens = lexer.iter(0).map_while(Result::ok);
    let mut tokens = tokens.filter(|token| !is_blank(token)).peekable();
    let (mut edits, mut open) = (Edits::new(), Vec::new());
    while let Some(token) = tokens.next() {
        let unexpected = |token: Token| {
            let message = "unexpected token: after its `do`, a `try` takes `catch` clauses and \
                           then one `catch_all`, or else one `delegate`";
            Err(wast::Error::new(
                Span::from_offset(token.offset),
                message.into(),
            ))
        };
        // The operands of a folded `if` must be folded, so there a `nop` holds the flat `try`.
        let is_operand_of_if = open.iter().nth_back(1) == Some(&List::If);
        match (token.kind, open.last().copied(), tokens.peek().copied()) {
            (RParen, ..) => match (open.pop(), is_operand_of_if) {
                (Some(List::Clauses(Last::Delegate)), true) => {}
                (Some(List::Clause | List::Clauses(Last::Delegate)), _) => edits.push((token, " ")),
                (Some(List::Clauses(_)), true) => edits.push((token, " end)")),
                (Some(List::Clauses(_)), false) => edits.push((token, " end ")),
                _ => {}
            },
            (LParen, parent, Some(head)) => {
                let mut begin_clause = |last, open: &mut Vec<List>| {
                    *open.last_mut().expect("a `try` is open") = List::Clauses(last);
                    edits.push((token, " "));
                    List::Clause
                };
                let list = match (parent, head.src(text)) {
                    (Some(List::Annotation), _) => List::Annotation,
                    _ if head.kind == Annotation => List::Annotation,
                    (Some(List::Try(start)), "do") => {
                        begin_clause(Last::Do, &mut open);
                        let opening = if is_operand_of_if { "(nop " } else { " " };
                        edits.extend([(start, opening), (head, "  ")]);
                        List::Clause
                    }
                    (Some(List::Clauses(last)), word) => match (last, word) {
                        (Last::Do | Last::Catch, "catch") => begin_clause(Last::Catch, &mut open),
                        (Last::Do | Last::Catch, "catch_all") => {
                            begin_clause(Last::CatchAll, &mut open)
                        }
                        (Last::Do, "delegate") => begin_clause(Last::Delegate, &mut open),
                        _ => return unexpected(head),
                    },
                    (_, "try") => List::Try(token),
                    (_, "if") => List::If,
                    _ => List::Other,
                };
                open.push(list);
            }
            (_, Some(List::Clauses(_)), _) => return unexpected(token),
            _ => {}
        }
    }
    Ok(edits)
}

/// The binary form of the module in `text`. An error shows its line, and names the file at `path`.
pub(crate) fn assemble(text: &str, path: Option<&Path>) -> Result<Vec<u8>, wast::Error> {
    let binary = Unfolded::new(text).and_then(|unfolded| unfolded.assemble());
    binary.map_err(|mut error| {
        error.set_text(text);
        path.inspect(|path| error.set_path(path));
        error
    })
}
