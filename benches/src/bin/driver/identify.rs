//! Identifies each problem of a file and evaluates its formula on the tables given.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use ceteris::transport::{ProbabilityTable, Query, SelectionDiagram, Tables, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};

/// Answers identification problems, one JSON object a line.
#[derive(clap::Args)]
pub struct Identify {
    problems: PathBuf,
    answers: PathBuf,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Transport,
    Atomic,
    Stochastic,
}

#[derive(Deserialize)]
struct Problem {
    kind: Kind,
    nodes: Vec<String>,
    directed: Vec<(String, String)>,
    bidirected: Vec<(String, String)>,
    selection: Vec<String>,
    target_parents: BTreeMap<String, Vec<String>>,
    target_measured: Vec<String>,
    outcome: Vec<String>,
    given: Vec<String>,
    intervention: BTreeMap<String, Vec<String>>,
    states: BTreeMap<String, usize>,
    source_table: Vec<f64>,
    target_table: Vec<f64>,
    policy_tables: BTreeMap<String, Vec<f64>>,
    answer_axes: Vec<String>,
}

impl Identify {
    pub fn run(self) -> Result<Value, Box<dyn Error>> {
        let text = fs::read_to_string(self.problems)?;
        let problems: Vec<Problem> =
            serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
        let start = Instant::now();
        let answers = problems.iter().map(Problem::answer).collect::<ceteris::Result<Vec<_>>>()?;
        let seconds = start.elapsed().as_secs_f64();
        fs::write(
            self.answers,
            answers.iter().map(|answer| format!("{answer}\n")).collect::<String>(),
        )?;
        Ok(json!({ "seconds": seconds }))
    }
}

impl Problem {
    fn answer(&self) -> ceteris::Result<Value> {
        let Verdict::Identified(formula) =
            self.diagram()?.transport(self.query(), &self.target_measured)?
        else {
            return Ok(json!({ "identifiable": false }));
        };
        let mut tables = Tables::new()
            .source(self.table(&self.nodes, &self.source_table)?)
            .target(self.table(&self.target_measured, &self.target_table)?);
        for (v, values) in &self.policy_tables {
            tables = tables.policy(v, self.table(self.intervention[v].iter().chain([v]), values)?);
        }
        let answer = formula.evaluate(&tables)?;
        let axis = |name: &String| answer.variables().iter().position(|own| own == name);
        let values = answer
            .values()
            .permuted_axes(self.answer_axes.iter().filter_map(axis).collect::<Vec<_>>());
        Ok(json!({ "identifiable": true, "table": values.iter().collect::<Vec<_>>() }))
    }

    fn diagram(&self) -> ceteris::Result<SelectionDiagram> {
        let mut builder = SelectionDiagram::builder();
        builder = self.nodes.iter().fold(builder, |builder, v| builder.variable(v));
        builder = self.directed.iter().fold(builder, |builder, (a, b)| builder.edge(a, b));
        builder = self.bidirected.iter().fold(builder, |builder, (a, b)| builder.confounder(a, b));
        builder = self.selection.iter().fold(builder, |builder, v| builder.selection("S", v));
        self.target_parents
            .iter()
            .fold(builder, |builder, (v, parents)| builder.target_parents(v, parents))
            .build()
    }

    fn query(&self) -> Query {
        let query = Query::target(&self.outcome).given(&self.given);
        if self.kind == Kind::Atomic {
            return query.intervene(self.intervention.keys());
        }
        self.intervention.iter().fold(query, |query, (v, inputs)| query.policy(v, inputs))
    }

    fn table<'a>(
        &self,
        axes: impl IntoIterator<Item = &'a String>,
        values: &[f64],
    ) -> ceteris::Result<ProbabilityTable> {
        let axes: Vec<_> = axes.into_iter().map(|v| (v.as_str(), self.states[v])).collect();
        ProbabilityTable::numbered(&axes, values.iter().copied())
    }
}
