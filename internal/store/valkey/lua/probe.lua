-- Writes, and leaves nothing. Its argument only takes memory, as a message would.
call('SET', base .. 'probe', 1)
return emit(call('DEL', base .. 'probe'))
