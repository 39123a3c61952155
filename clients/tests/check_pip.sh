#!/usr/bin/env bash
# check_pip.sh PYTHON SOURCE_DIR
# Builds a manylinux wheel from a git URL, with the clients' dependencies hidden, and uses it with
# neither PyTorch nor a compiler.
set -euo pipefail
source_dir=$2
source "$source_dir/clients/tests/consumer/build.sh"

make_repository
"$1" -m venv "$work/venv"
options=("${quick_library[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_{Boost,GTest}=ON)
WEFTLT_CUDA=OFF CMAKE_ARGS=${options[*]} \
  "$work/venv/bin/pip" wheel -q --no-deps -w "$work/wheels" "git+file://$work/repository"
cd "$work"
venv/bin/pip install -q auditwheel patchelf
PATH=$work/venv/bin:$PATH auditwheel repair -w repaired wheels/weftlt-*.whl
venv/bin/pip install -q repaired/weftlt-*manylinux*.whl
PATH='' venv/bin/python - <<'EOT'
import importlib.resources, importlib.util
import numpy as np
import weftlt

assert importlib.util.find_spec("torch") is None
assert all(importlib.resources.files(weftlt).joinpath(name).is_file() for name in ("py.typed", "_native.pyi"))
y = weftlt.linear(np.ones((2, 40), np.float32), weftlt.pack(np.ones((3, 40), np.float32), "int8"))
assert np.allclose(y, 40), y
EOT
venv/bin/weftlt-pack "$source_dir/clients/tests/pinned/model.safetensors" packed.safetensors --gptq-v1
cmp <(venv/bin/weftlt-pack --list packed.safetensors | tail -1) <(echo "5 weights are packed")
