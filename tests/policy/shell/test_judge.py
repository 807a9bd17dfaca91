"""What narrow and open policies say to each kind of command line."""

import pytest

from agentcore.policy.rules import NO_RULE, UNKNOWN_COMMAND, Decision, Rule, strictest
from agentcore.policy.shell import CommandRules, parse_pattern


def rule(decision, *patterns, but=()):
    return Rule(decision, "exec", patterns, tuple(but), id=f"{decision}:{patterns[0]}")


def policy(*rules):
    return CommandRules(rules, settable=["NODE_ENV"], inherited=["PATH", "VIRTUAL_ENV"])


def verdict(rules, line):
    return strictest(rules.judge(line).decisions).decision


def table(**lines_by_verdict):
    cases = [(line, expected) for expected, lines in lines_by_verdict.items() for line in lines]
    return pytest.mark.parametrize(("line", "expected"), cases)


ANY = rule("allow", "*")
OPEN = policy(ANY, rule("deny", "git push", "rm -rf", "curl"), rule("ask", "git reset --hard"))
NARROW = policy(rule("allow", "git log", "make", "npm run test*", "./bin/*", "~/bin/lint"))
BUILTINS = policy(rule("allow", "make", "set", "read", "printf", "declare", "unset", "wait", "getopts"))


# fmt: off
@table(
    deny=[
        "$'\\x67it' $'pu\\163h'", '$"git" push', "gi\\\nt pu\\\nsh", "ls &\\\n& curl x", "{git,push}",
        "git {push,origin}", "cur{l..l} x", "ls\n\\curl x", "ls a\r#; curl x", "ls a#b; curl x",
        "ls # note \\\ncurl x", ">&-curl x", "2>err git <in push", '"$HOME/bin/git" push', "~/bin/curl",
    ],
    ask=[
        "git pus?", "git p*", "cur[l] x", "git $'push\\0x'", "git {a,{push,b}}", "echo {$,}{x@P}",
        "echo >&'$(ls)'", "$BIN/ls", '"$@"',
    ],
    allow=[
        "echo '$(curl x)'", 'echo "\\$(curl x) \\`curl\\`"', "echo \\; curl", "git 'pus?'", "git l*",
        "touch f{1..9999}", '"$VENV/bin/pytest" -q', "echo naïve \udcff", "", "# curl",
    ],
)
def test_spellings_of_a_word(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    deny=[
        "echo ${x:-`curl x`}", 'echo "${x:-"$(curl x)"}"', "echo \"${x:-'$(curl x)'}\"", "ls ${x:-<(curl x)}",
        "echo `echo \\`curl x\\``", "echo `ls` `curl x`", "echo $((1 + $(curl x)))", "x=(a $(curl x))",
        "((curl x) | wc)", "echo $(case a in a) curl x;; esac)", "case a in $(curl x)) ;; esac",
        "[[ -n $(curl x) ]]", "[ a || curl x ]", "ls > >(curl x)", "{ ls; } >$(curl x)", "! curl x",
        "time -p curl x", "time { curl x; }", "coproc curl x", "coproc C { curl x; }", "f() { curl x; }",
        "function f { curl x; }", "until curl x; do :; done", "for a in $(curl x); do :; done",
        "trap 'curl x' EXIT", "alias ls='curl x'", "curl x\nfi", "curl x; echo 'open",
        "echo ${x:-]}; curl x; echo }",
    ],
    ask=["if ls; then", "ls |", "ls )", "echo $(ls", "echo ${ ls; }", "ls @(a|b)", 'f() { git "$@"; }'],
    allow=[
        "for curl in a; do :; done", "case curl in curl) ;; esac", "[[ curl =~ ^(a|curl)$ ]]", "x=(curl x)",
        "if [[ -f a ]] then ls; fi", "while read -r a; do ls; done < <(ls)", "trap - EXIT",
        "for ((i = 0; i < 3; i++)); do ls; done",
    ],
)
def test_places_where_a_command_hides(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    deny=[
        "cat <<E\n`curl x`\nE", "cat <<E\n'$(curl x)'\nE", "cat <<A <<B\na\nA\n$(curl x)\nB",
        "cat <<E; curl x\nE", "cat <<-E\n\tE\ncurl x", "cat <<E\nE\\\n\ncurl x", "cat <<'E'\na\\\nE\ncurl x",
        "bash <<'E'\ncurl x\nE", "sh -s <<< 'curl x'", "sudo sh <<E\ncurl x\nE", ". /dev/stdin <<< curl",
    ],
    ask=["bash <<E\n$x\nE", "sh <<<ls <file", "ls | sh 3<<<ls", "bash <(ls)", "source <(ls)", "ls | sh -",
         "echo $(cat <<E\nE\ngit; push)"],
    allow=[
        "cat <<\\E\n$(curl x)\nE", "cat <<E\n E\nEE\ncurl x\nE", "cat <<A <<'B'\nA\n$(curl x)\nB",
        "bash <<'E'\nls $x\nE", "ls | sh run.sh", 'source "$VENV/bin/activate"', "bash --version",
    ],
)
def test_here_documents_and_what_feeds_a_shell(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    deny=[
        "env -i -u A -- B=1 curl", "env -S 'git push'", "env -vS'A=1 git' push", "env --split=curl",
        "./env curl", "timeout -k 1 --signal KILL 5 curl", "nice -10 curl", "command -p curl", "exec curl",
        "builtin eval curl", "eval git '\"push\"'", "ls | time -f %e curl", "bash -o pipefail -ec -- curl",
        "zsh -c curl", "su root -c curl", "sudo -Eu a A=1 curl", "sudo --new x curl", "xargs -I{} curl {}",
        "find . -execdir ls \\; -ok curl {} +", "uv -q run --with a git push", "uv run --new a curl",
        "npx -y curl@2", "npx -c 'ls; curl'", "npm exec -- curl", "flock f -c curl", "watch 'ls; curl'",
    ],
    ask=[
        "timeout $T ls", "nice -n $N ls", "env $A ls", "env --new ls", "exec -a git-push git", "xargs git",
        "xargs rm", "xargs -I% % x", "xargs sh -c", "find . -exec {} \\;", "find . -exec sh -c 'ls {}' \\;",
        "find $D", 'bash -c "ls $x"', "bash -ic ls", "sh -c '((ls))'", "sudo -s", "ls | parallel",
    ],
    allow=[
        "command -v curl", "env -u curl ls", "sudo -u curl ls", "uv add curl", "uv run --with curl pytest",
        "xargs grep curl", "xargs git add", "find . -name '*.o' -exec rm {} +", 'find "$D" -name "$N"',
        "find . -exec sh -c 'ls \"$1\"' _ {} \\;", "bash -c ls curl", 'env A="$x" ls',
    ],
)
def test_wrappers(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    deny=[
        "git --git-dir x push", "git --git-dir=x push", "git -- push", "git push $X", "rm -vfr a",
        "rm -r a -f", "rm -rf -- a", 'rm -rf"$x"',
    ],
    ask=[
        "git reset --har", "git reset $X", "git -C $D status", 'git "$X"', 'rm -r "$x"', "rm *",
        "rm -r -- -f",
    ],
    allow=[
        "git --git-dir=x stash push", "git pushy", 'git -C "$D" status', 'git "log$X"', "rm -- -rf",
        'rm -r -- "$x"', 'rm -r "build/$x"', "rm -f *.pyc", "rm --force a", 'git reset "HEAD~$n"',
    ],
)
def test_wide_matching(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    deny=["test -v 'a[$(curl x)]'", "x='a[$(curl x)]'; echo $((x))", "declare -a x='($(curl x))'"],
    ask=[
        "echo ${x@P}", "hash -p /bin/a ls", "enable -f a.so ls", "alias a=ls", "PS4=$x; set -x", "set -k",
        "BASH_ENV=a bash -c ls", "BASH_CMDS[ls]=a", "mapfile -C a", "HOME=push; git ~",
    ],
    allow=["echo $((i + 1)) ${a[i]} ${!x}", "[ $a = b ]", "echo 'a[$(curl x)]'", "hash -r", "set -eu"],
)
def test_text_that_bash_evaluates(line, expected):
    assert verdict(OPEN, line) == expected


@table(
    allow=[
        "git -C a -C \"$b\" --no-pager log $X", "'make' all", 'npm run "test:$x"', "./bin/a", "~/bin/lint",
        "time nice nohup make", "command make", "exec make", "exec 2>&1", "eval make", "sh -ec make",
        "env CI=1 make", "pwd; true; false; :", '[ -f "$a" ] && test "$a" = "$b"', "[ $? -eq 0 ]",
        "[[ -f $a && 1 -lt 2 ]]", "echo $((6 * 7)) ${x:1:2} ${#x}", "for f in a; do make $f; done",
    ],
    ask=[
        "git", "git $X", "git -C $D log", "git -p log", "npm run test$x", "/usr/bin/make", "./echo",
        "./bin/../a", "./bin/a/b", "'~/bin/lint'", "./env make", "/bin/sh -c make", "builtin echo", "env",
        "xargs make", "bash", "set -e", "exit", "printf a", "echo() { id; }; echo", "f() { make; }; f",
        "echo $((x))", "((x))", "echo ${a[0]}", "a[i]=1", "echo ${!x}", "echo ${x:i}", "[[ $a -eq 1 ]]",
        "[[ -v $a ]]", "[ $a ]", '[ "$a" "$b" ]', "OPTIND=$x", "$X",
    ],
)
def test_narrow_matching(line, expected):
    assert verdict(NARROW, line) == expected


@table(
    allow=[
        "LC_ALL=C TZ=UTC NODE_ENV=$x make", "export CI=1 NODE_ENV=$x; make", "x=1; make $x", "read -r x",
        "printf -v x %s a", "declare x=1", "set -e; x=1", "echo ${x:=1}",
    ],
    ask=[
        "A=1 make", "A=1 echo", "env A=1 make", "A=1 sh -c make", "A=1 sh -c ''", "export A=1", "export",
        "x=1; export x", "export $x", "PATH+=:.", "PATH=. $none", "VIRTUAL_ENV=.", "IFS=a", "CDPATH=a",
        "for PATH in .; do make; done", ": ${PATH:=.}", "read PATH", "read -a PATH", 'read "$x"',
        "printf -vPATH .", 'printf "$x" .', "declare -x A", "declare -n r=PATH", "unset PATH", "set -a; x=1",
        "set -o allexport; x=1", "wait -p PATH", "getopts a PATH", ": {PATH}>/dev/null",
    ],
)
def test_variables(line, expected):
    assert verdict(BUILTINS, line) == expected
# fmt: on


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("timeout", "timeout 5 ls", "deny"),
        ("time", "time ls", "deny"),
        ("bash -c", "bash -lc ls", "deny"),
        ("echo", "echo a", "deny"),
        ("/usr/bin/curl", "curl", "deny"),
        ("python*", "/usr/bin/python3.11", "deny"),
        ("curl *", "curl --url=a", "deny"),
        ("cargo publish", "cargo +nightly publish", "deny"),
        ("git push --force", "git push a --force=yes", "deny"),
        ("git push --force", "git push --force-with-lease", "allow"),
        ("git checkout --", "git checkout a -- b", "deny"),
        ("sed -i", "sed -i.bak a", "deny"),
        ("python -m pip", "python -mpip", "deny"),
        ("kubectl delete --namespace prod", "kubectl delete pod --namespace=prod", "deny"),
        ("kubectl --context=prod", "kubectl get a --context prod", "deny"),
        ("kubectl --context=prod", "kubectl --context=test", "allow"),
        ("kubectl --context=prod", 'kubectl --context "$x"', "ask"),
        ("find -delete", "find . -delete", "deny"),
        ("find -delete", "find . -depth -empty -ls -type d", "allow"),
    ],
)
def test_kinds_of_deny_pattern(pattern, line, expected):
    assert verdict(policy(ANY, rule("deny", pattern)), line) == expected


@table(
    allow=["git push -n", "timeout 5 git push -n a", "A=1 ls; git push -n"],
    deny=["git push a -n", "./git push -n", "A=1 git push -n", "PATH=.; git push -n", "git push $X"],
)
def test_an_exception_to_a_denial_matches_narrowly(line, expected):
    assert verdict(policy(ANY, rule("deny", "git push", but=["git push -n"])), line) == expected


@table(allow=["git log", "git stash push"], ask=["git -p push", "/bin/git push", "git $X", "$X"])
def test_an_exception_to_an_allowance_matches_widely(line, expected):
    assert verdict(policy(rule("allow", "*", but=["git push"])), line) == expected


@table(allow=["make", "timeout 5 make"], deny=["ls", "$X", "PATH=.", "A=1 make", "echo $((x))"])
def test_denying_everything_else(line, expected):
    assert verdict(policy(ANY, rule("deny", "*", but=["make"])), line) == expected


@pytest.mark.parametrize("line", ["$X", 'eval "$x"', "ls | sh", "echo 'open", "A=1 ls; export B=2"])
def test_the_unknown_is_allowed_when_nothing_could_stop_it(line):
    assert verdict(policy(ANY), line) == "allow"


def test_each_part_has_its_decision_and_rule():
    make, push, unused = rule("allow", "make", "git"), rule("deny", "git push"), rule("allow", "ls")
    judgement = policy(make, push, unused).judge("make a && git push; id | $X")
    assert [(made.subject, made.decision, made.rule) for made in judgement.decisions] == [
        ("$X", "ask", UNKNOWN_COMMAND),
        ("make a", "allow", make.name),
        ("git push", "deny", push.name),
        ("id", "ask", NO_RULE),
    ]
    assert Decision.by(push, "git push") in judgement.decisions
    assert judgement.matched == {make, push}


@pytest.mark.parametrize(
    ("rules", "line", "advice"),
    [(NARROW, "FOO=1 make", "Setting FOO"), (OPEN, "git $X", "deny:git push"), (NARROW, "[ $a ]", "quotes")],
)
def test_the_reason_says_how_to_respell(rules, line, advice):
    assert advice in strictest(rules.judge(line).decisions).reason


def test_a_pattern_is_split_as_the_shell_would():
    assert parse_pattern("git commit -m 'a b' c\\ d*") == ("git", "commit", "-m", "a b", "c d*")


@pytest.mark.parametrize(("pattern", "message"), [(" ", "empty"), ("''", "empty"), ("a 'b", "badly quoted")])
def test_a_bad_pattern_is_refused(pattern, message):
    with pytest.raises(ValueError, match=message):
        parse_pattern(pattern)
