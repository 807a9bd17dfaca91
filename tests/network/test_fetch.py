from agentcore import Policy
from agentcore.extensions import Web
from tests.support.server import ModelServer, call
from tests.support.website import Website

PAGE = b"<title>T</title><script>hidden()</script><p>Some   <a href='/x'>link</a></p><pre>a\n  b</pre>"


def redirect(target):
    return 302, {"Location": target}, b""


async def test_every_hop_is_judged(project):
    with Website({"/": b"secret"}) as other, Website() as site:
        site.pages = {
            "/page": (200, {"Content-Type": "text/html"}, PAGE),
            "/moved": redirect("/page"),
            "/away": redirect(other.url),
            "/inside": redirect(f"http://localhost:{other.port}/"),
            "/file": redirect("file:///etc/hostname"),
            "/loop": redirect("/loop"),
            "/big": b"x" * 6_000_000,
        }
        paths = ["/moved", "/away", "/inside", "/file", "/loop", "/big", "/none"]
        policy = Policy.load("readonly").allow("net", site.host, "localhost")
        with ModelServer([[call("fetch", url=site.url + path) for path in paths], "Done."]) as server:
            async with project.agent(server, policy=policy, extensions=[Web()]) as agent:
                result = await agent.run("Go")
    page, _, _, file, loop, big, missing = server.requests[-1].results
    assert page == "T\nSome link (/x)\na\n  b" and other.requests == []
    assert sorted(denial.rule for denial in result.denials) == ["default", "private-address"]
    assert "not an http" in file and "redirects" in loop and "offset 30000" in big and "HTTP 404" in missing


def test_web_with_no_host_is_refused_with_the_rule_to_add(project):
    ran = project.run(["Done."], "--with", "web")
    assert (ran.code, ran.server.requests) == (2, []) and "--allow net:HOST" in ran.stderr
