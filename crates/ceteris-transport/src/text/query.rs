//! The grammar of queries.

use std::str::FromStr;

use super::tokens::Tokens;
use crate::error::{Locate, invalid};
use crate::query::Mention;
use crate::{Error, Query, Result};

impl FromStr for Query {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let tokens = &mut Tokens::new(text)?;
        if !matches!(tokens.name_at(0), Some("P" | "p" | "Pr")) {
            return Err(tokens.expected("a query such as `P*(Y | do(X))`"));
        }
        tokens.name()?;
        let mut query = Query { in_target: tokens.eat("*"), ..Query::source([""; 0]) };
        tokens.expect("(")?;
        query.outcome = mentions(tokens)?;
        let mut continues = tokens.eat("|") || tokens.eat(";");
        while continues {
            condition(tokens, &mut query)?;
            continues = tokens.eat(",") || tokens.eat(";");
        }
        tokens.expect(")")?;
        tokens.finish()?;
        Ok(query)
    }
}

fn condition(tokens: &mut Tokens<'_>, query: &mut Query) -> Result<()> {
    let word = mention(tokens)?;
    if !tokens.eat("(") {
        query.given.push(word);
        return Ok(());
    }
    match word.name.as_str() {
        "do" => query.set.extend(mentions(tokens)?),
        "policy" | "σ" => {
            let variable = mention(tokens)?;
            let inputs = if tokens.eat("|") { mentions(tokens)? } else { Vec::new() };
            query.policies.push((variable, inputs));
        }
        _ => return Err(invalid("expected `do(…)` or `policy(…)`").at(word.at)),
    }
    tokens.expect(")")
}

fn mentions(tokens: &mut Tokens<'_>) -> Result<Vec<Mention>> {
    let mut mentions = vec![mention(tokens)?];
    while tokens.eat(",") {
        mentions.push(mention(tokens)?);
    }
    Ok(mentions)
}

fn mention(tokens: &mut Tokens<'_>) -> Result<Mention> {
    let mention = Mention { at: Some(tokens.position()), name: tokens.name()? };
    if tokens.symbol_at(0) == Some("=") {
        return Err(tokens
            .error("a query names variables only; choose values when you evaluate its formula"));
    }
    Ok(mention)
}
