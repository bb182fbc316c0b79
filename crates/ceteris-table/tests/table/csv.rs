//! Files as people save them give the clean file's study, or a message that names the cause.

use std::io::Write;

use ceteris_core::{Kind, Result, Rows, Study};
use ceteris_table::{Csv, Decimal, Table};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{assert_mentions, table};

const CLEAN: &str = "home,age,region,mail,voted\n1,34.5,north,letter,yes\n1,NA,south,letter,no\n\
                     2,51.25,,none,no\n1e+05,27,north,none,yes\n";

fn study(bytes: impl AsRef<[u8]>) -> Result<Study> {
    let roles = Csv::new().parse(bytes.as_ref())?.study().outcome("voted").treatment("mail");
    roles.control("none").covariates(["age", "region"]).cluster("home").randomized().build()
}

fn contents(study: &Study) -> String {
    let x = study.covariates();
    let design = (study.arms(), study.assignment(), study.clusters().ids());
    format!("{:?}", (x.schema(), x.values(0), x.values(1), study.outcome(), design))
}

#[test]
fn a_clean_file_is_typed() {
    let study = study(CLEAN).unwrap();
    assert_eq!(study.outcome(), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(study.clusters().ids(), [0, 0, 1, 2]);
    assert_eq!(study.assignment(), [1, 1, 0, 0]);
    let x = study.covariates();
    assert_eq!(format!("{:?}", x.values(0)), "[34.5, NaN, 51.25, 27.0]");
    assert_eq!(format!("{:?}", x.values(1)), "[0.0, 1.0, NaN, 0.0]");
    assert_eq!(
        x.schema().fields()[1].kind,
        Kind::Categorical(vec!["north".into(), "south".into()])
    );
}

#[test]
fn an_accent_is_the_same_with_its_letter_or_after_it() {
    let read = |text: &str| {
        let roles = table(text).study().outcome("y").treatment("bras").control("te\u{301}moin");
        contents(&roles.covariates(["âge", "région"]).cluster("foyer").build().unwrap())
    };
    let text =
        "foyer,âge,région,bras,y\né,1,Isère,témoin,0\né,2,Isère,témoin,1\nb,3,Var,traité,1\n";
    let mixed = text.replacen('é', "e\u{301}", 3).replacen('è', "e\u{300}", 1);
    assert_eq!(read(&mixed), read(text));
}

#[test]
fn saved_forms_give_the_clean_study() {
    let mut forms = vec![
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,,,\n  \n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("Turnout, 2006\n\n{CLEAN}"),
        format!("Turnout,,,,\nExported,today,,,\n,,,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        CLEAN.replacen("yes", " YES ", 1).replacen(",no\n", ",No\n", 1),
        CLEAN.replace("yes", "TRUE").replace(",no\n", ",FALSE\n"),
        CLEAN.replace("voted", "Voted"),
        CLEAN.replace("\n2,", "\nhome,age,region,mail,voted\n2,"),
    ];
    forms.extend(
        ["", "n/a", "#N/A", "NULL", "None", "nan", ".", "-"].map(|m| CLEAN.replace("NA", m)),
    );
    let mut forms: Vec<_> = forms.into_iter().map(String::into_bytes).collect();
    forms.push(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let gzipped = gzip.finish().unwrap();
    assert!(study(&gzipped[..gzipped.len() - 9]).is_err());
    forms.push(gzipped);
    let clean = contents(&study(CLEAN).unwrap());
    for form in forms {
        let text = String::from_utf8_lossy(&form);
        assert_eq!(contents(&study(&form).expect(&text)), clean, "{text}");
    }
}

#[test]
fn faults_name_the_column_and_the_line() {
    let with = |from, to| study(CLEAN.replacen(from, to, 1));
    assert_mentions(with("51.25", "old"), &["`age`", "line 4", "`old`"]);
    assert_mentions(with("51.25", "inf"), &["`age`", "line 4"]);
    assert_mentions(with("51.25", "$51"), &["`age`", "line 4", "plain number"]);
    assert_mentions(with("none,no", "none,"), &["`voted`", "line 4", "missing"]);
    assert_mentions(with("none,no", "none,maybe"), &["`voted`", "line 4", "`maybe`"]);
    assert_mentions(with("none,no", "NA,no"), &["`mail`", "line 4", "missing"]);
    assert_mentions(with("none,yes", "None,yes"), &["`mail`", "line 5", "case"]);
    assert_mentions(with("south", "North"), &["`region`", "line 3", "case"]);
    assert_mentions(with("\n2,", "\n,"), &["`home`", "line 4", "missing"]);
    assert_mentions(with("\n2,", "\n1.23457E+11,"), &["`home`", "line 4", "rounded"]);
    assert_mentions(with("\n2,", "\n1,"), &["lines 2 and 4 of the input"]);
    assert_mentions(with("51.25", "51,25"), &["line 4", "6 cells"]);
    assert_mentions(with("letter,no", "letter,\"no"), &["line 3", "quote"]);
    assert_mentions(with("age", "years"), &["`age`", "`years`", "line 1"]);
    assert_mentions(with("home", "age"), &["`age`", "several"]);
    assert_mentions(study(format!("{CLEAN}Total,112,,,\n")), &["line 6", "totals"]);
    assert_mentions(
        study([CLEAN.as_bytes(), b"3,1,s\xfcd,none,no\n"].concat()),
        &["line 6", "UTF-8"],
    );
    assert_mentions(study(""), &["no header"]);
    assert_mentions(study("home,age,region,mail,voted\n"), &["no rows"]);
    let leaky = table(CLEAN).study().outcome("voted").treatment("mail").covariates(["voted"]);
    assert_mentions(leaky.build(), &["`voted`", "is the outcome"]);
}

#[test]
fn lines_count_titles_blanks_and_breaks_inside_cells() {
    let text = "Title\n\nnote,x\n\"two\nlines\",1\n\n\"and\nagain\",oops\n";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        assert_mentions(table(&text).numbers("x"), &["line 7 "]);
        assert_mentions(table(&text).subset(&[1]).unwrap().numbers("x"), &["line 7 "]);
    }
}

#[test]
fn separators_are_read_only_where_they_are_unambiguous() {
    let x = |text: &str| table(text).numbers("x");
    assert_eq!(x("x,y\n\"1,234.5\",1\n\"2,000\",1\n−3,1\n").unwrap(), [1234.5, 2000.0, -3.0]);
    assert_eq!(x("x;y\n1.234,5;1\n2.000;1\n1 000;1\n").unwrap(), [1234.5, 2000.0, 1000.0]);
    assert_eq!(x("x;y\n1,234;0,5\n").unwrap(), [1.234]);
    assert_eq!(x("x,y\n1.234,1\n").unwrap(), [1.234]);
    for text in ["x,y\n\"1,234\",1\n", "x;y\n1.234;0,5\n", "x;y\n1,234;1\n", "x\ty\n1,234\t1\n"] {
        assert_mentions(x(text), &["line 2", "thousands"]);
        assert_mentions(table(text).covariates(["x"]), &["line 2", "thousands"]);
    }
    let declared = Csv::new().decimal(Decimal::Point).parse(&b"x;y\n1,234;1\n"[..]).unwrap();
    assert_eq!(declared.numbers("x").unwrap(), [1234.0]);
}

#[test]
fn quantities_never_become_categories_unnoticed() {
    let kind = |table: Table| table.covariates(["x"]).map(|x| x.schema().fields()[0].kind.clone());
    for cells in ["1\n2\nthree", "unknown\nunknown\n7", "5%\n6%", "2024-01-05\n2024-02-01"] {
        let table = table(&format!("x\n{cells}\n"));
        assert_mentions(kind(table.clone()), &["`x`", "Table::categorical"]);
        assert_ne!(kind(table.categorical(["x"]).unwrap()).unwrap(), Kind::Numeric);
    }
    for cells in ["18-24\n25-34\n65+", "N\nF", "yes\nno\nmaybe", "a\nb\nc\n0"] {
        assert_ne!(kind(table(&format!("x\n{cells}\n"))).unwrap(), Kind::Numeric);
    }
}

#[test]
fn every_part_of_a_design_can_be_declared() {
    let table = table(
        "id,b,w,y,k,p\n9007199254740992,a,1.0,1,1,0.2\n9007199254740993,a,0,2,1,0.3\n\
         07,b,1,3,2,0.4\n7,b,0.0,4,4,0.5\n",
    );
    let roles = || table.study().outcome("y").treatment("w");
    let study = roles().cluster("id").block("b").weights("k").build().unwrap();
    assert_eq!((study.clusters().count(), study.blocks().unwrap().count()), (4, 2));
    assert_eq!(study.arms().labels(), ["0", "1"]);
    assert_eq!(study.weights().unwrap(), [0.5, 0.5, 1.0, 2.0]);
    let study = roles().row_probabilities("1.0", "p").build().unwrap();
    assert_eq!(study.probabilities().unwrap().column(1).to_vec(), [0.2, 0.3, 0.4, 0.5]);
    let study = roles().probabilities([(1, 0.25)]).build().unwrap();
    assert_eq!(study.constant_probabilities().unwrap().to_vec(), [0.75, 0.25]);
    assert!(roles().cluster("b").randomized_within_clusters().build().is_ok());
    assert_mentions(roles().row_probabilities(1, "k").build(), &["`k`", "line 2"]);

    let flags = self::table("w,y\nYes,1\nno,2\n YES,3\nNo,4\n");
    let study = flags.study().outcome("y").treatment("w").build().unwrap();
    assert_eq!(study.assignment(), [1, 0, 1, 0]);
}

#[test]
fn new_rows_are_read_as_the_model_knows_them() {
    let fitted = table("code,age\n1,3\nb,4\nc,5\n").covariates(["code", "age"]).unwrap();
    let x = table("age,other,code\n7,?,1\n").conform(fitted.schema()).unwrap();
    assert_eq!((x.values(0)[0], x.values(1)[0]), (0.0, 7.0));
    let unseen = table("age,code\n7,b\n8,z\n");
    assert_mentions(unseen.conform(fitted.schema()), &["`code`", "line 3", "`z`"]);
    assert!(unseen.with_unseen_as_missing(fitted.schema()).unwrap().values(0)[1].is_nan());
}

#[test]
fn written_text_stays_text_and_reads_back() {
    let labels = ["=1+1", "@cmd", "-5", "+a", "'=b", "x,\"y\""];
    let written = Table::new().with_labels("=name", labels).unwrap().to_csv().unwrap();
    assert_eq!(written, "'=name\n'=1+1\n'@cmd\n-5\n'+a\n''=b\n\"x,\"\"y\"\"\"\n");
    assert_eq!(table(&written).labels("=name").unwrap(), labels);
    assert_eq!(table("id;x\n007;1,5\n8;1,250\n").to_csv().unwrap(), "id,x\n007,1.5\n8,1.25\n");
}

#[test]
#[ignore = "needs the folder CETERIS_DATA"]
#[expect(clippy::disallowed_methods, reason = "the data are not in the repository")]
fn the_turnout_experiment_has_its_published_counts() {
    let folder = std::path::PathBuf::from(std::env::var("CETERIS_DATA").unwrap());
    let table = Table::read_csv(folder.join("gotv.csv.gz")).unwrap();
    let roles = table.study().outcome("voted").treatment("treatment").control("Control");
    let roles = roles.covariates(["sex", "yob", "hh_size", "g2004", "p2004", "p2004_mean"]);
    let study = roles.cluster("hh_id").randomized().build().unwrap();
    assert_eq!((study.rows(), study.clusters().count()), (344_084, 180_002));
    let controls = study.rows_in(0);
    let turnout = controls.iter().map(|&row| study.outcome()[row]).sum::<f64>() / 191_243.0;
    assert!((turnout - 0.2966).abs() < 5e-5);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn numbers_survive_a_file(numbers in prop::collection::vec(any::<f64>(), 1..20)) {
        let text = Table::new().with_numbers("x", &numbers).unwrap().to_csv().unwrap();
        prop_assert_eq!(table(&text).numbers("x").unwrap(), numbers);
    }

    #[test]
    fn any_text_is_read_whole_or_refused(text in "[ab1.,;\t\"\r\n é−'=-]{0,60}") {
        if let Ok(table) = Csv::new().parse(text.as_bytes()) {
            for name in table.names() {
                if let Ok(x) = table.covariates([name]) {
                    prop_assert_eq!(x.rows(), table.rows());
                }
            }
            prop_assert!(table.to_csv().is_ok());
        }
    }
}
