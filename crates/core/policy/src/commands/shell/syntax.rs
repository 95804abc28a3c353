//! Visits every command in a parsed shell line.

use brush_parser::ast::{
    AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item,
    CompoundCommand, CompoundList, CompoundListItem, ExtendedTestExpr, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, Pipeline, RedirectList, SeparatorOperator, SimpleCommand,
    WhileOrUntilClauseCommand,
};

use crate::commands::call::{Arg, Rest};
use crate::commands::scan::{Input, Scan, Scanned, check_variable};

impl Scan {
    pub(super) fn list(&mut self, list: &CompoundList) -> Scanned {
        for CompoundListItem(chain, separator) in &list.0 {
            // Only a function that is sure to be defined can stand in for a program.
            if let ([Command::Function(function)], SeparatorOperator::Sequence) =
                (&chain.first.seq[..], separator)
            {
                self.scope.functions.push(function.fname.value.clone());
            }
            self.pipeline(&chain.first)?;
            for AndOr::And(pipeline) | AndOr::Or(pipeline) in &chain.additional {
                self.pipeline(pipeline)?;
            }
        }
        Ok(())
    }

    /// A list that may not be run.
    fn block(&mut self, list: &CompoundList) -> Scanned {
        let defined = self.scope.functions.len();
        self.list(list)?;
        self.scope.functions.truncate(defined);
        Ok(())
    }

    fn subshell(&mut self, list: &CompoundList) -> Scanned {
        self.nested(|scan| scan.list(list))
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Scanned {
        match &pipeline.seq[..] {
            [only] => self.stage(only),
            stages => stages.iter().try_for_each(|stage| self.nested(|scan| scan.stage(stage))),
        }
    }

    fn stage(&mut self, command: &Command) -> Scanned {
        let redirects = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => self.compound(compound).map(|()| redirects),
            Command::Function(function) => {
                self.nested(|scan| scan.compound(&function.body.0)).map(|()| &function.body.1)
            }
            Command::ExtendedTest(test, redirects) => self.test(&test.expr).map(|()| redirects),
        };
        let mut redirects = redirects?.iter().flat_map(|RedirectList(all)| all);
        redirects.try_for_each(|redirect| self.redirect(redirect, &mut Input::Unknown))
    }

    fn compound(&mut self, command: &CompoundCommand) -> Scanned {
        match command {
            CompoundCommand::BraceGroup(group) => self.block(&group.list),
            CompoundCommand::Subshell(subshell) => self.subshell(&subshell.list),
            CompoundCommand::Coprocess(coprocess) => {
                self.nested(|scan| scan.stage(&coprocess.body))
            }
            CompoundCommand::Arithmetic(command) => self.text(&command.expr.value).map(drop),
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater] {
                    part.iter().try_for_each(|part| self.text(&part.value).map(drop))?;
                }
                self.block(&clause.body.list)
            }
            CompoundCommand::ForClause(clause) => {
                check_variable(&Arg::new(&clause.variable_name, Rest::Nothing))?;
                for value in clause.values.iter().flatten() {
                    self.word(&value.value)?;
                }
                self.block(&clause.body.list)
            }
            CompoundCommand::WhileClause(WhileOrUntilClauseCommand(condition, body, _))
            | CompoundCommand::UntilClause(WhileOrUntilClauseCommand(condition, body, _)) => {
                self.block(condition)?;
                self.block(&body.list)
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause.elses.iter().flatten();
                let others = others.flat_map(|other| other.condition.iter().chain([&other.body]));
                let mut lists = [&clause.condition, &clause.then].into_iter().chain(others);
                lists.try_for_each(|list| self.block(list))
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value)?;
                clause.cases.iter().try_for_each(|case| {
                    case.patterns.iter().try_for_each(|it| self.word(&it.value).map(drop))?;
                    case.cmd.iter().try_for_each(|list| self.block(list))
                })
            }
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> Scanned {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left).and_then(|()| self.test(right))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(_, word) => self.text(&word.value).map(drop),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.text(&left.value).and_then(|_| self.text(&right.value)).map(drop)
            }
        }
    }

    fn simple(
        &mut self,
        SimpleCommand { prefix, word_or_name, suffix }: &SimpleCommand,
    ) -> Scanned {
        let (mut input, mut argv) = (Input::Unknown, Vec::new());
        for item in prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut input)?.iter().try_for_each(check_variable)?;
        }
        if let Some(name) = word_or_name {
            argv.push(self.word(&name.value)?);
        }
        for item in suffix.iter().flat_map(|suffix| &suffix.0) {
            argv.extend(self.item(item, &mut input)?);
        }
        self.builtin_or_command(&argv, &input)
    }

    /// `None` for a redirection.
    fn item(&mut self, item: &Item, input: &mut Input) -> Scanned<Option<Arg>> {
        match item {
            Item::IoRedirect(redirect) => self.redirect(redirect, input).map(|()| None),
            Item::ProcessSubstitution(_, subshell) => {
                self.subshell(&subshell.list).map(|()| Some(Arg::new("/", Rest::Text)))
            }
            Item::AssignmentWord(assignment, word)
                if matches!(assignment.value, AssignmentValue::Array(_))
                    || matches!(assignment.name, AssignmentName::ArrayElementName(..)) =>
            {
                self.text(&word.value).map(Some)
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => self.word(&word.value).map(Some),
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, input: &mut Input) -> Scanned {
        let text = |arg: Arg| arg.known().map_or(Input::Unknown, |it| Input::Text(it.to_owned()));
        let (descriptor, source) = match redirect {
            IoRedirect::HereDocument(descriptor, here) if here.requires_expansion => {
                (*descriptor, text(self.text(&here.doc.value)?))
            }
            IoRedirect::HereDocument(descriptor, here) => {
                (*descriptor, Input::Text(here.doc.value.clone()))
            }
            IoRedirect::HereString(descriptor, word) => {
                (*descriptor, text(self.word(&word.value)?))
            }
            IoRedirect::OutputAndError(file, _) => return self.overwrite(&file.value),
            IoRedirect::File(descriptor, kind, target) => {
                use IoFileRedirectKind::{DuplicateInput, Read, ReadAndWrite};
                let source = match (kind, target) {
                    (Read, IoFileRedirectTarget::Filename(file)) => {
                        Input::File(self.word(&file.value)?)
                    }
                    (
                        _,
                        IoFileRedirectTarget::Filename(file)
                        | IoFileRedirectTarget::Duplicate(file),
                    ) => self.overwrite(&file.value).map(|()| Input::Unknown)?,
                    (_, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                        self.subshell(&subshell.list).map(|()| Input::Unknown)?
                    }
                    (_, IoFileRedirectTarget::Fd(_)) => Input::Unknown,
                };
                let reads = matches!(kind, Read | ReadAndWrite | DuplicateInput);
                (descriptor.or((!reads).then_some(1)), source)
            }
        };
        if descriptor.unwrap_or(0) == 0 {
            *input = source;
        }
        Ok(())
    }

    fn overwrite(&mut self, file: &str) -> Scanned {
        let file = self.word(file)?;
        self.written.extend(file.known().and_then(|file| self.resolve(file)));
        Ok(())
    }
}
