"""The browser tests see the same fonts on every machine."""

import sys

import pytest

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does fontconfig give fonts"),
]


@pytest.mark.parametrize(
    ("asked", "drawn"),
    [
        ("Inter, system-ui", "DejaVu Sans"),
        ("Arial, 'Liberation Sans', 'Noto Sans', sans-serif", "DejaVu Sans"),
        ("'Liberation Mono', monospace", "DejaVu Sans Mono"),
    ],
)
def test_the_browser_has_dejavu_alone(page, asked, drawn):
    page.set_content(f'<p style="font-family: {asked}">Glucose</p>')
    page.locator("p").bounding_box()  # The text has a font only once it is laid out.
    tools = page.context.new_cdp_session(page)
    tools.send("DOM.enable")
    tools.send("CSS.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    text = tools.send("DOM.querySelector", {"nodeId": root, "selector": "p"})
    fonts = tools.send("CSS.getPlatformFontsForNode", text)["fonts"]
    assert [font["familyName"] for font in fonts] == [drawn]
