-- Returns the milliseconds that a body guard's key has left.
return emit(call('PTTL', base .. 'G' .. text()))
