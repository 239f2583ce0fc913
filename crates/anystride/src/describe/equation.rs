//! einsum's grammar: an equation in letters or in numbers, read into its terms.

use std::fmt;
use std::sync::Arc;

use anystride_core::fail;
use smallvec::SmallVec;

use crate::Result;

/// An equation as the caller gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Equation {
    /// The bytes of a string.
    Text(SmallVec<[u8; 32]>),
    Tokens(Arc<[Token]>),
}

/// One symbol of an equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// A label in a string.
    Letter(char),
    /// A label in a list of integers.
    Number(usize),
    /// `...`
    Ellipsis,
    /// What parts two operands.
    Comma,
    /// What comes before the output.
    Arrow,
}

impl From<&str> for Equation {
    #[inline]
    fn from(text: &str) -> Self {
        Self::Text(SmallVec::from_slice(text.as_bytes()))
    }
}

impl Equation {
    /// The tokens, with at most one ellipsis in each term, and at most one arrow, after every comma.
    pub(super) fn tokens(&self) -> Result<SmallVec<[Token; 16]>> {
        let tokens = match self {
            Self::Text(bytes) => self.scan(&String::from_utf8_lossy(bytes))?,
            Self::Tokens(tokens) => SmallVec::from_slice(tokens),
        };
        let (mut has_ellipsis, mut in_output) = (false, false);
        for token in &tokens {
            match token {
                Token::Ellipsis if has_ellipsis => {
                    fail!(Argument, "{self} has a term with a second `...`; each may have one")
                }
                Token::Ellipsis => has_ellipsis = true,
                Token::Comma | Token::Arrow if in_output => {
                    fail!(Argument, "{self} has a stray `{token}` after its `->`; there is one output")
                }
                Token::Comma | Token::Arrow => (has_ellipsis, in_output) = (false, *token == Token::Arrow),
                Token::Letter(_) | Token::Number(_) => {}
            }
        }
        Ok(tokens)
    }

    fn scan(&self, text: &str) -> Result<SmallVec<[Token; 16]>> {
        let (mut tokens, mut rest) = (SmallVec::new(), text.chars());
        while let Some(symbol) = rest.next() {
            tokens.push(match symbol {
                ',' => Token::Comma,
                '.' if rest.next() == Some('.') && rest.next() == Some('.') => Token::Ellipsis,
                '-' if rest.next() == Some('>') => Token::Arrow,
                '.' => fail!(Argument, "{self} has a stray `.`; an ellipsis is written `...`"),
                '-' | '>' => fail!(Argument, "{self} has a stray `{symbol}`; the output follows `->`"),
                _ if symbol.is_whitespace() => continue,
                _ => Token::Letter(symbol),
            });
        }
        Ok(tokens)
    }
}

/// Tokens as a message shows them: in backquotes, and cut short, since a network's equation can fill pages.
pub(super) fn quoted(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (position, token) in tokens.iter().enumerate() {
        let follows_a_number = position > 0 && matches!(tokens[position - 1], Token::Number(_));
        let space = if follows_a_number && matches!(token, Token::Number(_)) { " " } else { "" };
        text += &format!("{space}{token}");
    }
    shortened(&text)
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

impl fmt::Display for Equation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Text(bytes) => shortened(&String::from_utf8_lossy(bytes)),
            Self::Tokens(tokens) => quoted(tokens),
        })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Letter(letter) => letter.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Ellipsis => f.write_str("..."),
            Self::Comma => f.write_str(","),
            Self::Arrow => f.write_str("->"),
        }
    }
}
