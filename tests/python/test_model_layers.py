from model_layers import breaches


def test_an_include_of_a_later_layer_is_found(tmp_path):
    for name, text in {
        "socket/udp.cpp": '#include "kernel/stack.hpp"\n#include "socket/udp.hpp"\n',
        "kernel/stack.cpp": '#include <deque>\n#include "socket/udp.hpp"\n',
        "kernel/xdp.cpp": '#include "../socket/udp.hpp"\n',
        "stats/tally.hpp": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert breaches(tmp_path) == [
        "kernel/stack.cpp: kernel may not include socket/udp.hpp",
        "kernel/xdp.cpp: kernel may not include ../socket/udp.hpp",
        "stats/tally.hpp: stats has no place in the layers",
    ]
