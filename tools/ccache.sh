#!/bin/bash
# ccache, as the builds call it. A precompiled header is cached by the exact bytes of what it includes, since GCC
# knows a header with #pragma once by them. By its preprocessed text it would outlive an edit of a comment. Nothing
# else may be cached in that way: depend mode does not see a precompiled header change.
if [[ ${*: -1} == *.hpp ]]; then
  unset CCACHE_NODEPEND
  export CCACHE_DEPEND=1 CCACHE_NAMESPACE=precompiled
fi
exec ccache "$@"
