//! Whom to treat, as a few rules.

use std::fmt;

use ceteris_core::{
    Arms, Context, Covariates, Effects, Error, Estimates, Field, Kind, Result, Rows, Schema, check,
    context_setters,
};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::policy_search::{Plan, Questions, Search};
use crate::subgroups::shortest;
use crate::{Scores, Targeting};

/// The settings of a search for the [`PolicyTree`] of greatest gain (Athey and Wager 2021).
///
/// The search is exhaustive. A number is split at any edge of its (up to 255) bins, with missing
/// values on either side. A category of up to five levels is split into any two sets, and a larger
/// one into one level and the rest.
#[derive(Clone, Debug)]
#[must_use]
pub struct PolicySearch {
    depth: usize,
    min_leaf: usize,
    covariates: Option<Vec<String>>,
    targeting: Targeting,
    context: Context,
}

impl Default for PolicySearch {
    fn default() -> Self {
        let (targeting, context) = Default::default();
        Self { depth: 2, min_leaf: 20, covariates: None, targeting, context }
    }
}

impl PolicySearch {
    /// Two levels of splits on any covariate, with free treatments.
    pub fn new() -> Self {
        Self::default()
    }

    context_setters!();

    /// Sets the levels of splits, from 1 to 3. The third multiplies the work by the number of
    /// possible splits, and a search that would take hours is refused.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets the fewest rows that a rule may rest on (default 20).
    pub fn min_leaf(self, rows: usize) -> Self {
        Self { min_leaf: rows, ..self }
    }

    /// Lets the rules use only these covariates.
    pub fn covariates(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { covariates: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the outcome's worth and the treatments' costs. A tree cannot keep to a budget.
    pub fn targeting(self, targeting: Targeting) -> Self {
        Self { targeting, ..self }
    }

    /// The tree whose scores add up to the most. Its gain on these rows flatters it; see
    /// [`held_out_value`](Self::held_out_value).
    ///
    /// Rules apply to rows, so they keep a cluster together only if its members share the
    /// [`covariates`](Self::covariates).
    pub fn fit(&self, scores: &Scores) -> Result<PolicyTree> {
        self.fit_rows(scores, &scores.gains(self.costs()?)?, &scores.everyone.rows)
    }

    /// The tree that best follows given effects at the rows `x`, such as a model's predictions.
    pub fn fit_effects(&self, x: &Covariates, effects: &Effects) -> Result<PolicyTree> {
        check::length("effects", effects.values().nrows(), x.rows())?;
        self.search(x, effects.arms(), self.costs()?.row_gains(effects)?.view())
    }

    /// The mean gain per row of such trees, over `treating none` and over each treatment for all.
    /// Each fold is assigned by a tree fitted on the folds before it.
    pub fn held_out_value(&self, scores: &Scores) -> Result<Estimates> {
        let (study, gains) = (scores.study(), scores.gains(self.costs()?)?);
        let parts = scores.sequentially(&self.context, |earlier, held_out, _| {
            self.fit_rows(scores, &gains, earlier)?
                .assign(self.usable(study.covariates())?.subset(held_out)?)
        })?;
        let mut assignment = vec![None; study.rows()];
        for (rows, arms) in parts {
            rows.into_iter().zip(arms).for_each(|(row, arm)| assignment[row] = Some(arm));
        }
        let arms: Vec<_> = assignment.iter().map(|arm| arm.unwrap_or(0)).collect();
        scores.value_of(&arms, &gains, |row| assignment[row].is_some().into(), |gain| gain)
    }

    fn costs(&self) -> Result<&Targeting> {
        if self.targeting.budget.is_some() {
            let problem = "a tree cannot keep to one; give a `worth`, or use `Targeting::assign`";
            return Err(Error::setting("budget", problem));
        }
        Ok(&self.targeting)
    }

    fn usable(&self, x: &Covariates) -> Result<Covariates> {
        self.covariates.as_ref().map_or_else(|| Ok(x.clone()), |names| x.select(names))
    }

    fn fit_rows(&self, scores: &Scores, gains: &Array2<f64>, rows: &[usize]) -> Result<PolicyTree> {
        let study = scores.study();
        let rows: Vec<_> = rows.iter().copied().filter(|&row| study.weight(row) > 0.0).collect();
        let weights = Array2::from_shape_fn((rows.len(), 1), |(i, _)| study.weight(rows[i]));
        let gains = gains.select(Axis(0), &rows) * weights;
        self.search(&study.covariates().subset(&rows)?, study.arms(), gains.view())
    }

    fn search(
        &self,
        x: &Covariates,
        arms: &Arms,
        gains: ArrayView2<'_, f64>,
    ) -> Result<PolicyTree> {
        check::within("depth", self.depth, 1..=3)?;
        check::within("min_leaf", self.min_leaf, 1..=Covariates::MAX_ROWS)?;
        if x.rows() == 0 {
            return Err(Error::TooFew("there are no rows to learn a policy from".into()));
        }
        let x = self.usable(x)?;
        let questions = Questions::of(&x)?;
        questions.require_feasible(self.depth, arms.count())?;
        let task = self.context.task("policy tree", questions.count());
        let rows: Vec<_> = (0..x.rows()).collect();
        let plan = Search::new(&questions, gains, self.min_leaf, &task).run(&rows, self.depth)?;
        let root = Node::of(&plan, &questions, &x, &rows);
        Ok(PolicyTree { schema: x.schema().clone(), arms: arms.clone(), root })
    }
}

/// A shallow tree that gives each row an arm. It prints as the very rules that it applies.
///
/// A missing value goes where the rules say. If they are silent, because none was seen there, it
/// goes to the side that had more rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyTree {
    schema: Schema,
    arms: Arms,
    root: Node,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Node {
    Leaf { arm: u8, rows: usize },
    Split { condition: Condition, sides: Box<[Node; 2]> },
}

/// What sends a row to a split's first side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Condition {
    column: usize,
    test: Test,
    /// The side that missing values take, and whether any was seen.
    missing: (usize, bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Test {
    AtMost(f64),
    Among(Vec<usize>),
    /// Every observed value takes the side that missing ones do not.
    Missingness,
}

/// The conditions on the way to a leaf, with the side taken at each.
type Path<'a> = Vec<(&'a Condition, usize)>;

impl Node {
    fn of(plan: &Plan, questions: &Questions, x: &Covariates, rows: &[usize]) -> Self {
        match plan {
            &Plan::Leaf(arm) => Self::Leaf { arm, rows: rows.len() },
            Plan::Split { question, code, sides } => {
                let parts = questions.part(rows, *question, *code);
                Self::Split {
                    condition: Condition::parting(x, questions.columns[*question], &parts),
                    sides: Box::new([0, 1].map(|s| Self::of(&sides[s], questions, x, &parts[s]))),
                }
            }
        }
    }

    /// Each leaf's arm and rows, with the path to it.
    fn leaves(&self) -> Vec<(Path<'_>, u8, usize)> {
        match self {
            &Self::Leaf { arm, rows } => vec![(Vec::new(), arm, rows)],
            Self::Split { condition, sides } => {
                let below = |side: usize| {
                    let mut leaves = sides[side].leaves();
                    leaves.iter_mut().for_each(|leaf| leaf.0.insert(0, (condition, side)));
                    leaves
                };
                (0..2).flat_map(below).collect()
            }
        }
    }
}

impl Condition {
    /// The plainest condition that parts these rows.
    fn parting(x: &Covariates, column: usize, parts: &[Vec<usize>; 2]) -> Self {
        let values = x.values(column);
        let [first, second] = parts.each_ref().map(|rows| {
            rows.iter().map(|&row| values[row]).filter(|y| !y.is_nan()).collect::<Vec<_>>()
        });
        let missing = match (first.len() < parts[0].len(), second.len() < parts[1].len()) {
            (false, false) => (usize::from(second.len() > first.len()), false),
            (in_first, _) => (usize::from(!in_first), true),
        };
        let test = match x.schema().fields()[column].kind {
            _ if first.is_empty() || second.is_empty() => Test::Missingness,
            Kind::Categorical(_) => {
                let levels = first.iter().map(|&level| level as usize);
                Test::Among(levels.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
            }
            Kind::Numeric => {
                let below = first.into_iter().fold(f64::MIN, f64::max);
                let above = second.into_iter().fold(f64::MAX, f64::min);
                let middle = Some(below.midpoint(above)).filter(|&m| m < above).unwrap_or(below);
                Test::AtMost(shortest(middle, |cut| below <= cut && cut < above))
            }
        };
        Self { column, test, missing }
    }

    fn side(&self, value: f64) -> usize {
        match &self.test {
            _ if value.is_nan() => self.missing.0,
            Test::AtMost(cut) => usize::from(value > *cut),
            Test::Among(levels) => usize::from(!levels.contains(&(value as usize))),
            Test::Missingness => usize::from(self.missing.0 == 0),
        }
    }

    fn describe(&self, side: usize, Field { name, kind }: &Field) -> String {
        let takes_missing = self.missing == (side, true);
        let (test, negated) = match (&self.test, kind) {
            (Test::AtMost(cut), _) => (format!("{} {cut}", ["<=", ">"][side]), false),
            (Test::Among(first), Kind::Categorical(levels)) => {
                let (own, others): (Vec<_>, Vec<_>) =
                    (0..levels.len()).partition(|&level| first.contains(&level) == (side == 0));
                let negated = own.len() > others.len();
                let (verb, listed) = if negated { ("is not", others) } else { ("is", own) };
                match &listed.iter().map(|&level| &levels[level][..]).collect::<Vec<_>>()[..] {
                    [level] => (format!("{verb} {level}"), negated),
                    several => (format!("{verb} in {{{}}}", several.join(", ")), negated),
                }
            }
            _ => return format!("{name} is {}", if takes_missing { "missing" } else { "known" }),
        };
        match (takes_missing, negated) {
            (true, false) => format!("({name} {test} or missing)"),
            (false, true) if self.missing.1 => format!("{name} {test} nor missing"),
            _ => format!("{name} {test}"),
        }
    }
}

impl PolicyTree {
    /// The covariates that the tree could choose from.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The arms that it assigns.
    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    /// Each row's arm, as a position in [`arms`](Self::arms); 0 is the control.
    pub fn assign(&self, rows: impl Rows) -> Result<Vec<u8>> {
        let x = rows.conform(&self.schema)?;
        let mut assignment = vec![0; x.rows()];
        let mut pending = vec![(&self.root, (0..x.rows()).collect::<Vec<_>>())];
        while let Some((node, rows)) = pending.pop() {
            match node {
                Node::Leaf { arm, .. } => rows.iter().for_each(|&row| assignment[row] = *arm),
                Node::Split { condition, sides } => {
                    check::indices(&[condition.column], x.width())?;
                    let values = x.values(condition.column);
                    let (first, second) =
                        rows.iter().partition(|&&r| condition.side(values[r]) == 0);
                    pending.extend(sides.iter().zip([first, second]));
                }
            }
        }
        Ok(assignment)
    }
}

impl fmt::Display for PolicyTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaves = self.root.leaves();
        let total: f64 = leaves.iter().map(|&(_, _, rows)| rows as f64).sum();
        for (index, (path, arm, rows)) in leaves.into_iter().enumerate() {
            let describe = |&(condition, side): &(&Condition, usize)| {
                Some(condition.describe(side, self.schema.fields().get(condition.column)?))
            };
            let conditions: Vec<_> =
                path.iter().map(describe).collect::<Option<_>>().ok_or(fmt::Error)?;
            let whom = match &conditions[..] {
                [] => "everyone".into(),
                all => format!("if {}", all.join(" and ")),
            };
            let arm = self.arms.labels().get(usize::from(arm)).ok_or(fmt::Error)?;
            let rule = format!("{whom}: {arm} ({:.1}% of rows)", 100.0 * rows as f64 / total);
            let gap = if index == 0 { "" } else { "\n" };
            write!(f, "{gap}{}", rule.replace(char::is_control, " "))?;
        }
        Ok(())
    }
}
