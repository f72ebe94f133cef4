"""Models for the tests of `headrace profile`."""

from support import Net

HOSTILE_NAMES = [
    "</script><script>window.broken=1</script>",
    "<!--<script>",
    "<img src=x onerror='window.broken=1'>",
    "\"quotes\" 'and' \\ &amp; {{script}} {{profile}}",
    "bell\x07 escape\x1b[2J newline\n nul\x00 \u202e",
    "__proto__",
    "bad BYTES",
]


def residual_net(path, blocks=3, width=16, size=16):
    """Residual blocks, between a stem and a TopK, which needs the host."""
    net = Net()
    x = net.Relu(net.conv(net.input("x", [1, 3, size, size]), 3, width, name="/stem/Conv"))
    for block in range(blocks):
        inner = net.Relu(net.conv(x, width, width, name=f"/block{block}/first/Conv"))
        x = net.Add(x, net.conv(inner, width, width, name=f"/block{block}/second/Conv"))
    return net.save(path, net.TopK(x, [3], outputs=2, name="/tail/TopK")[0])


def heavy_net(path):
    """More weights than a Hailo-8L holds at once."""
    return residual_net(path, blocks=4, width=576, size=8)


def long_net(path, layers):
    net = Net()
    x = skip = net.input("x", [1, 8, 8, 8])
    for index in range(layers):
        if index % 5 == 4:
            x = skip = net.Mul(x, skip, name=f"/step{index}/Mul")
        else:
            x = net.Relu(net.conv(x, 8, 8, kernel=1, name=f"/step{index}/Conv"))
    return net.save(path, x)


def hostile_net(path):
    """A convolution for each of HOSTILE_NAMES, where BYTES stands for some that are not UTF-8."""
    net = Net()
    x = net.input("x", [1, 4, 8, 8])
    for name in HOSTILE_NAMES:
        x = net.Relu(net.conv(x, 4, 4, name=name))
    path.write_bytes(net.model(x).SerializeToString().replace(b"BYTES", b"\xff\xfe\xc0\x80\xed"))
    return path


def host_only_net(path):
    net = Net()
    return net.save(path, net.TopK(net.input("x", [1, 16]), [3], outputs=2)[0])
