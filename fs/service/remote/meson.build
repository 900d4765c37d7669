service = declare_dependency(
  dependencies: [md, service],
  link_with: static_library('authentication', 'oauth.c', 'sigv4.c', dependencies: [md, table]))
