//! Splits text into names and symbols, remembering where each began.

use crate::error::{Locate, invalid};
use crate::names::{is_plain, quoted};
use crate::{Error, Position, Result};

/// Each spelling and the symbol it stands for, longer spellings first.
const SYMBOLS: [(&str, &str); 6] =
    [("<->", "<->"), ("->", "->"), ("<-", "<-"), ("↔", "<->"), ("→", "->"), ("←", "<-")];
const PUNCTUATION: &str = "{}[]();,|*=";

#[derive(Debug)]
enum Token<'a> {
    Name(String),
    Symbol(&'a str),
}

/// A cursor over the tokens of a text.
pub(super) struct Tokens<'a> {
    tokens: Vec<(Token<'a>, Position)>,
    next: usize,
    end: Position,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut rest = text.trim_start_matches('\u{feff}');
        let (mut tokens, mut at) = (Vec::new(), Position { line: 1, column: 1 });
        while !rest.is_empty() {
            let (token, length) = first_token(rest).map_err(|error| error.at(Some(at)))?;
            tokens.extend(token.map(|token| (token, at)));
            for c in rest[..length].chars() {
                at = match c {
                    '\n' => Position { line: at.line + 1, column: 1 },
                    _ => Position { column: at.column + 1, ..at },
                };
            }
            rest = &rest[length..];
        }
        Ok(Self { tokens, next: 0, end: at })
    }

    pub fn position(&self) -> Position {
        self.tokens.get(self.next).map_or(self.end, |(_, at)| *at)
    }

    pub fn is_done(&self) -> bool {
        self.next == self.tokens.len()
    }

    /// The symbol that is `ahead` tokens on, if that token is one.
    pub fn symbol_at(&self, ahead: usize) -> Option<&'a str> {
        match self.tokens.get(self.next + ahead) {
            Some((Token::Symbol(symbol), _)) => Some(symbol),
            _ => None,
        }
    }

    /// The name that is `ahead` tokens on, if that token is one.
    pub fn name_at(&self, ahead: usize) -> Option<&str> {
        match self.tokens.get(self.next + ahead) {
            Some((Token::Name(name), _)) => Some(name),
            _ => None,
        }
    }

    /// Steps over `symbol` if it comes next.
    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.symbol_at(0) == Some(symbol);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    pub fn name(&mut self) -> Result<String> {
        let name = self.name_at(0).ok_or_else(|| self.expected("a name"))?.to_owned();
        self.next += 1;
        Ok(name)
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.tokens.get(self.next) {
            Some((Token::Name(name), _)) => format!("`{}`", quoted(name)),
            Some((Token::Symbol(symbol), _)) => format!("`{symbol}`"),
            None => "the end of the text".to_owned(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        invalid(message).at(Some(self.position()))
    }
}

/// The token that `text` starts with, unless that is space or a comment, and its length in bytes.
fn first_token(text: &str) -> Result<(Option<Token<'_>>, usize)> {
    let run = |keep: fn(char) -> bool| text.find(|c| !keep(c)).unwrap_or(text.len());
    if let Some((spelling, symbol)) =
        SYMBOLS.iter().find(|(spelling, _)| text.starts_with(spelling))
    {
        return Ok((Some(Token::Symbol(symbol)), spelling.len()));
    }
    if text.starts_with('#') || text.starts_with("//") {
        return Ok((None, run(|c| c != '\n' && c != '\r')));
    }
    if ["--", "@-", "-@"].iter().any(|edge| text.starts_with(edge)) {
        return Err(invalid("an edge must be `->`, `<-` or `<->`"));
    }
    match text.chars().next().unwrap_or(' ') {
        '"' => quoted_name(text),
        c if c.is_whitespace() => Ok((None, run(char::is_whitespace))),
        c if PUNCTUATION.contains(c) => Ok((Some(Token::Symbol(&text[..1])), 1)),
        c if is_plain(c) => {
            let length = run(is_plain);
            Ok((Some(Token::Name(text[..length].to_owned())), length))
        }
        // Only an attribute's value, as in `beta=-.3`, may be a negative number.
        '-' if text[1..].starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            Ok((Some(Token::Symbol("-")), 1))
        }
        c => Err(invalid(format!(
            "unexpected {c:?}; put a name that holds it between straight double quotes"
        ))),
    }
}

fn quoted_name(text: &str) -> Result<(Option<Token<'_>>, usize)> {
    let mut name = String::new();
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((offset, c)) = chars.next() {
        match c {
            '"' => return Ok((Some(Token::Name(name)), offset + 1)),
            '\\' => {
                name.push(chars.next_if(|(_, c)| matches!(c, '"' | '\\')).map_or(c, |(_, c)| c))
            }
            c => name.push(c),
        }
    }
    Err(invalid("this quotation mark is never closed"))
}
